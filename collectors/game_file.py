"""Opens a game by its built-in name or the path of its game file."""

from pathlib import Path

from pydantic import ValidationError

from ..episodes.errors import WanToFightError, explain
from ..episodes.frames import Size
from ..episodes.game import Game
from ..episodes.yaml_file import read_yaml
from .arena.game import DEFAULT_SIZE, Arena, Stage
from .config import GameConfig
from .libretro.game import LibretroGame
from .libretro.spec import LibretroSpec

ARENA = "arena"
_BUILT_IN = Path(__file__).parent / "games"


def game_file(name: str) -> Path:
    built_in = {path.stem: path for path in _BUILT_IN.glob("*.yaml")}
    path = built_in.get(name, Path(name).expanduser())
    if not path.is_file():
        raise WanToFightError(f"Unknown game {name!r}. Give {', '.join([ARENA, *built_in])} or the path of a game file.")
    return path


def load_game(name: str, size: Size | None = None, stage: Stage = "still") -> Game:
    """`size` None gives an emulator's own pixels, and Arena at 512x384."""
    if name == ARENA:
        return Arena(size or DEFAULT_SIZE, stage)
    if stage != "still":
        raise WanToFightError(f"Only Arena has a choice of stage; {name} does not.")
    path = game_file(name)
    try:
        spec = LibretroSpec.model_validate(read_yaml(path))
    except ValidationError as error:
        raise WanToFightError(f"{path}: {explain(error)}.") from None
    return LibretroGame(spec, path.parent, size)


def load_native(config: GameConfig) -> Game:
    """The game as it is stored. Arena has no pixels of its own, so it is drawn at the model's size."""
    return load_game(config.name, config.size if config.name == ARENA else None, config.stage)
