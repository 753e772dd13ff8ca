"""Opens a game by its built-in name or the path of its game file."""

from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from ..episodes.errors import WanToFightError
from ..episodes.frames import Size
from ..episodes.game import Game, GameInfo
from ..episodes.stored import file_hash, short_hash
from ..episodes.yaml_file import read_yaml
from .arena.game import DEFAULT_SIZE, Arena, ArenaStage
from .config import GameConfig
from .desktop.coreless import CorelessGame, CorelessSpec
from .libretro.game import LibretroGame
from .libretro.spec import LibretroSpec

ARENA = "arena"
GAMES = "games"
"""A workspace's folder of game files."""
BUILT_IN = {path.stem: path for path in sorted((Path(__file__).parent / "games").glob("*.yaml"))}
_SIZE_AND_STAGE: TypeAdapter[tuple[Size | None, ArenaStage]] = TypeAdapter(tuple[Size | None, ArenaStage])


def is_arena(game: GameInfo) -> bool:
    """Any other game is someone else's."""
    return game.name == ARENA and game.rom_hash is None


def game_file(name: str) -> Path:
    path = BUILT_IN.get(name, Path(name).expanduser())
    if not path.is_file():
        raise WanToFightError(
            f"Unknown game {name!r}. Give {', '.join([ARENA, *BUILT_IN])} or the path of a game file."
        )
    return path


def portable_name(name: str) -> str:
    """A name for the same game that holds from any working directory."""
    return name if name == ARENA or name in BUILT_IN else str(game_file(name).resolve())


def workspace_copy(root: Path, game: str) -> Path:
    """Where the workspace `root` keeps its copy of a built-in game's file."""
    return root.resolve() / GAMES / f"{game}.yaml"


def stored_name(root: Path, name: str) -> str:
    """A name for the same game that still holds once the workspace `root` has been moved or copied."""
    path, root = Path(name), root.resolve()
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else name


def resolve_stored(root: Path, name: str) -> str:
    """What a name that is stored in the workspace `root` means, wherever that workspace lies now."""
    path = workspace_copy(root, name) if name in BUILT_IN else root.resolve() / name
    # A full path may have been stored where the workspace lay before, and the original may still be there.
    if path.parent.name == GAMES and (not path.exists() or (path.parents[1] / "params.yaml").exists()):
        path = root.resolve() / GAMES / path.name
    return str(path) if name != ARENA and path.is_file() else name


def coreless_spec(name: str) -> CorelessSpec | None:
    return None if name == ARENA else CorelessSpec.parse(read_yaml(game_file(name)), game_file(name))


def read_spec(name: str) -> LibretroSpec:
    if coreless := coreless_spec(name):
        coreless.refuse()
    return LibretroSpec.parse(read_yaml(game_file(name)), game_file(name))


def game_sources(name: str) -> list[Path]:
    """The files, other than code, that decide what the game does."""
    return [] if name == ARENA else [game_file(name), *read_spec(name).files(game_file(name).parent)]


def game_version(name: str) -> str:
    """The same on every machine that has the same game, wherever its files lie and whichever back end runs them."""
    if name == ARENA:
        return ARENA
    # Without the defaults, so that a release with one more option does not make it another game. The fields that
    # every stored version holds are then put back.
    local = {"core", "rom", "bios", "backend", "pads", "equal_cores"}
    spec = read_spec(name)
    settings = spec.model_dump(mode="json", exclude=local, exclude_defaults=True)
    settings |= spec.model_dump(mode="json", include={"format", "frame_skip", "buttons", "warm_up"})
    settings["boot"] = [press.model_dump(mode="json", exclude_defaults=True) for press in spec.boot]
    settings["starts"] = [
        {**start.model_dump(exclude_defaults=True), "players": start.players} for start in spec.starts
    ]
    if not spec.starts:
        del settings["starts"]
    digests = map(file_hash, game_sources(name)[1:])
    return short_hash(settings, [spec.equal_cores.get(digest, digest) for digest in digests])


def load_game(name: str, size: Size | None = None, stage: ArenaStage = "still") -> Game:
    """In this process. `size` None gives a game file's `display` or else its own pixels, and Arena at 512x384."""
    try:
        size, stage = _SIZE_AND_STAGE.validate_python((size, stage))
    except ValidationError as error:
        cause = error.errors()[0]["msg"]
        raise WanToFightError(f"Cannot open {name} with size {size} and stage {stage!r}. {cause}.") from None
    if name == ARENA:
        return Arena(size or DEFAULT_SIZE, stage)
    spec = _emulated(name, stage)
    return LibretroGame(spec, game_file(name).parent, size or spec.display)


def load_native(config: GameConfig, with_starts: bool = True) -> Game:
    """In this process, as it is stored. Arena has no pixels of its own, so it is drawn at the model's size."""
    if config.name == ARENA:
        return Arena(config.size, config.stage)
    if coreless := coreless_spec(config.name):
        return CorelessGame(coreless)
    spec = _emulated(config.name, config.stage)
    return LibretroGame(spec if with_starts else spec.model_copy(update={"starts": ()}), game_file(config.name).parent)


def game_rate(config: GameConfig) -> int:
    """Its frames a second, which only its core knows."""
    with load_native(config) as game:
        return game.info.rate


def is_desktop(config: GameConfig) -> bool:
    return config.name != ARENA and read_spec(config.name).backend == "retroarch"


def load_on_backend(config: GameConfig) -> Game:
    """As it is stored, on the back end that its game file names."""
    if not is_desktop(config):
        return load_native(config)
    from .desktop.game import DesktopGame

    return DesktopGame(_emulated(config.name, config.stage), game_file(config.name).parent)


def _emulated(name: str, stage: ArenaStage) -> LibretroSpec:
    if stage != "still":
        raise WanToFightError(f"Only Arena has a choice of stage; {name} does not.")
    return read_spec(name)
