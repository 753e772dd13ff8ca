"""What an episode says of itself, in episode.json."""

from typing import Literal, get_args

from .frames import Size
from .game import GameInfo
from .stored import Document
from .tally import Counts

Source = Literal["human", "bot", "policy", "import", "search"]
Curriculum = Literal["single", "both", "full"]
Split = Literal["train", "validation"]
CURRICULUM: tuple[Curriculum, ...] = get_args(Curriculum)


class Header(Document):
    id: str
    game: GameInfo
    size: Size
    frames: int
    identities: tuple[str, ...]
    sources: tuple[Source, ...]
    curriculum: Curriculum
    split: Split
    start_state: str
    """Base64."""
    gaps: tuple[int, ...] = ()
    """Frames before which capture missed some."""
    counts: Counts
    hashes: dict[str, str]
