"""Batches of episodes, and the manifests that list them. A manifest's hash is the dataset version."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from .episode import HEADER_FILE, Episode
from .errors import WanToFightError
from .game import GameInfo
from .header import Split
from .stored import Config, Document, file_hash, short_hash

BATCHES = Path("data/batches")
BATCH_FILE = "batch.json"
BatchKind = Literal["recorded", "redrawn", "bots", "playback"]
BatchName = Annotated[str, Field(pattern=r"^[^./\\:][^/\\:]*$")]
"""It names a folder, and may come from another machine."""


class Batch(Document):
    """Written last: a folder without it is a collection job that has not finished."""

    kind: BatchKind
    episodes: dict[str, str]
    """The hash of each episode's header, which holds the hashes of its other files."""


class BatchEntry(Config):
    name: BatchName
    hash: str


class Manifest(Document):
    batches: tuple[BatchEntry, ...]

    @classmethod
    def of(cls, folders: Sequence[Path]) -> "Manifest":
        return cls(
            batches=tuple(BatchEntry(name=folder.name, hash=file_hash(folder / BATCH_FILE)) for folder in folders)
        )

    @property
    def version(self) -> str:
        return short_hash(self)

    def episodes(self, root: Path) -> list[Episode]:
        """Every listed episode under the workspace `root`. They must all show one game at one size."""
        episodes = []
        for entry in self.batches:
            episodes += batch_episodes(root / BATCHES / entry.name)
            if file_hash(root / BATCHES / entry.name / BATCH_FILE) != entry.hash:
                raise WanToFightError(
                    f"Batch {entry.name} has changed since it was listed. Restore it with `dvc pull`."
                )
        check_uniform(episodes)
        return episodes


def seal_batch(folder: Path, kind: BatchKind) -> None:
    headers = sorted(folder.glob(f"[!.]*/{HEADER_FILE}"))
    Batch(kind=kind, episodes={path.parent.name: file_hash(path) for path in headers}).write(folder / BATCH_FILE)


def finished_batches(root: Path, kind: BatchKind | None = None) -> list[Path]:
    paths = sorted((root / BATCHES).glob(f"*/{BATCH_FILE}"))
    return [path.parent for path in paths if kind in (None, Batch.read(path).kind)]


def batch_episodes(folder: Path) -> list[Episode]:
    if not (folder / BATCH_FILE).is_file():
        raise WanToFightError(
            f"Batch {folder} is missing. Fetch it with `wantofight data fetch`, restore it with `dvc checkout`, "
            f"or take it back with `wantofight data retire {folder.name}`."
        )
    hashes = Batch.read(folder / BATCH_FILE).episodes
    return [Episode.with_hash(folder / name, header_hash) for name, header_hash in hashes.items()]


def check_uniform(episodes: Sequence[Episode]) -> None:
    for episode in episodes:
        first, other = episodes[0].header, episode.header
        if other.game != first.game:
            kind, one, another = (
                "games",
                first.game.model_dump(exclude_none=True),
                other.game.model_dump(exclude_none=True),
            )
        elif other.size != first.size:
            kind, one, another = "sizes", {"size": first.size}, {"size": other.size}
        else:
            continue
        raise WanToFightError(
            f"The dataset mixes {kind}: {episodes[0].folder} has {one} and {episode.folder} has {another}. "
            "Move one batch to another workspace."
        )


def collected_game(root: Path) -> str | None:
    """The name of the game whose episodes a workspace has, if it has any."""
    headers = (root / BATCHES).glob(f"[!.]*/[!.]*/{HEADER_FILE}")
    return next((Episode(path.parent).header.game.name for path in headers), None)


def in_lockstep(episodes: Sequence[Episode]) -> list[Episode]:
    """Those that a video model may learn from. In a window or a video, keys lead pictures by a lag that is unknown."""
    return [episode for episode in episodes if episode.header.start_state]


def check_same_files(root: Path, game: GameInfo) -> None:
    """Episodes from another core or ROM could not share a dataset with those that the workspace has."""
    for batch in (root / BATCHES).glob("[!.]*/"):
        for path in islice(batch.glob(f"[!.]*/{HEADER_FILE}"), 1):
            stored = Episode(path.parent).header.game
            if stored.name == game.name and (change := stored.change_to(game)):
                raise WanToFightError(
                    f"The {change} of {game.name} has changed since {batch.name} was collected. "
                    "Put the old file back, or collect in another --workspace."
                )


def in_split(episodes: Sequence[Episode], split: Split) -> list[Episode]:
    return [episode for episode in episodes if episode.header.split == split]
