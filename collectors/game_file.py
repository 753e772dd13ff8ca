"""Opens a game by its built-in name or the path of its game file."""

from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from ..episodes.errors import WanToFightError, explain
from ..episodes.frames import Size
from ..episodes.game import Game
from ..episodes.yaml_file import read_yaml
from .arena.game import DEFAULT_SIZE, Arena, Stage
from .config import GameConfig
from .libretro.game import LibretroGame
from .libretro.spec import LibretroSpec, locate

ARENA = "arena"
_BUILT_IN = Path(__file__).parent / "games"
_SIZE_AND_STAGE: TypeAdapter[tuple[Size | None, Stage]] = TypeAdapter(tuple[Size | None, Stage])


def game_file(name: str) -> Path:
    built_in = {path.stem: path for path in _BUILT_IN.glob("*.yaml")}
    path = built_in.get(name, Path(name).expanduser())
    if not path.is_file():
        raise WanToFightError(
            f"Unknown game {name!r}. Give {', '.join([ARENA, *built_in])} or the path of a game file."
        )
    return path


def portable_name(name: str) -> str:
    """A name for the same game that holds from any working directory."""
    return name if name == ARENA or game_file(name) != Path(name).expanduser() else str(game_file(name).resolve())


def game_sources(name: str) -> list[Path]:
    """The files, other than code, that decide what the game does."""
    if name == ARENA:
        return []
    path = game_file(name)
    spec = _read_spec(path)
    return [path, locate(spec.core, path.parent), locate(spec.rom, path.parent)]


def _read_spec(path: Path) -> LibretroSpec:
    try:
        return LibretroSpec.model_validate(read_yaml(path))
    except ValidationError as error:
        raise WanToFightError(f"{path}: {explain(error)}.") from None


def load_game(name: str, size: Size | None = None, stage: Stage = "still") -> Game:
    """`size` None gives an emulator's own pixels, and Arena at 512x384."""
    try:
        size, stage = _SIZE_AND_STAGE.validate_python((size, stage))
    except ValidationError as error:
        cause = error.errors()[0]["msg"]
        raise WanToFightError(f"Cannot open {name} with size {size} and stage {stage!r}. {cause}.") from None
    if name == ARENA:
        return Arena(size or DEFAULT_SIZE, stage)
    if stage != "still":
        raise WanToFightError(f"Only Arena has a choice of stage; {name} does not.")
    path = game_file(name)
    return LibretroGame(_read_spec(path), path.parent, size)


def load_native(config: GameConfig) -> Game:
    """The game as it is stored. Arena has no pixels of its own, so it is drawn at the model's size."""
    return load_game(config.name, config.size if config.name == ARENA else None, config.stage)
