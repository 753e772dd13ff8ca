"""Finds what `play`, `record` and `bench` serve, from a workspace or an engine."""

import signal
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, get_args

from ..collectors.arena.game import ArenaStage
from ..collectors.desktop.keyboard import PRESETS
from ..collectors.game_file import ARENA, BUILT_IN, coreless_spec, load_game, load_native, workspace_copy
from ..collectors.video.footage import Footage
from ..episodes.cast import Cast
from ..episodes.dataset import check_same_files
from ..episodes.episode import Episode
from ..episodes.errors import WanToFightError
from ..episodes.game import Game
from ..models.config import bundle_id
from ..play.environments import Environment, OpenGame, forbidden_moves
from ..play.recorder import Recorder
from ..play.setup import Setup
from ..play.web import export_web
from ..policy.sampler import WEIGHTS_FILE, Sampler
from .data.version_pin import open_to_new_data
from .tracking.engines import SHIPPED_ENGINES, find_bundle, shipped_name
from .workspace import paths
from .workspace.games import game_in
from .workspace.workspace import Workspace, check_game

if TYPE_CHECKING:
    from ..models.bundle import Bundle
    from ..models.engine import StreamingEngine


def engine_to_play(source: Path | None, workspace: Path) -> Path | None:
    """`source`, or the first of the shipped engines if there is none and the default workspace has no engine."""
    if source is None and workspace == paths.DEFAULT_WORKSPACE:
        try:
            find_bundle(workspace)
        except WanToFightError:
            print(f"./{workspace} has no engine yet, so this is a shipped one.", file=sys.stderr, flush=True)
            return next(iter(SHIPPED_ENGINES.values()))
    return source


def engine_options(bundle: Path, source: Path | None, workspace: Path, backend: str, fp8: bool = False) -> list[str]:
    """Those with which `generate`, in any folder, draws with the engine that `source` led to, or else refuses."""
    if source is not None and source.as_posix().startswith("models:"):
        place = [source.as_posix(), "--workspace", str(workspace.resolve())]
    else:
        place = [shipped_name(bundle) or str(bundle.resolve())]
    return ["--engine", *place, "--engine-id", bundle_id(bundle), "--backend", backend, *["--fp8"] * fp8]


def engine_environment(
    engine: "StreamingEngine", options: Sequence[str], game: str | None, folder: Path
) -> Environment:
    """`game` is what to show beside the engine. None is its own, if built in or set up in the workspace `folder`."""
    if engine.backend != "onnx":
        import torch

        # The browser needs cores too.
        torch.set_num_threads(max(torch.get_num_threads() // 2, 1))
    if (found := real_game(engine.bundle, game, folder)) is None:
        return Environment.of_engine(engine, None, {"generate": options})
    open_game, render = found
    return Environment.of_engine(engine, open_game, {"generate": options, "render": render})


def export_site(
    bundle: "Bundle", game: str | None, folder: Path, site: Path, runtime: Path | None, stun: str | None
) -> int:
    """The engine's game is found as for `engine_environment`. Gives the bytes that a visitor fetches."""
    found = real_game(bundle, game, folder)
    return export_web(bundle, forbidden_moves(bundle.cast, found[0] if found else None), site, runtime, stun)


def real_game(bundle: "Bundle", game: str | None, folder: Path) -> tuple[OpenGame, list[str]] | None:
    """How to open it, and the options that give it to `render`."""
    info, size = bundle.cast.game, bundle.header.size
    stage: ArenaStage = next((stage for stage in get_args(ArenaStage) if stage == info.variant), "still")
    try:
        open_game = partial(load_game, name := game_in(folder, game or info.name), size, stage)
        with open_game() as opened:
            if opened.info != info:
                raise WanToFightError(f"The engine learnt {info}, but {game} is {opened.info}.")
    except (WanToFightError, ModuleNotFoundError):
        # The light install has no OpenCV, which every game needs.
        if game is not None:
            raise
        return None
    return open_game, ["--game", name, "--size", *map(str, size), "--stage", stage]


def recording_workspace(folder: Path, game: str | None, files: Mapping[str, str] | None = None) -> Workspace:
    """Makes the workspace if it is new. One that exists keeps its game. Its starts are left to the set-up page."""
    if (folder / paths.PARAMS).exists():
        check_game(folder, game)
        game = game if files else None
    workspace = Workspace.prepare(folder, game=game, files=files, with_starts=False)
    with load_native(workspace.params().game, with_starts=False) as opened:
        check_same_files(workspace.root, opened.info)
    open_to_new_data(workspace)
    return workspace


@contextmanager
def recording_environment(workspace: Workspace) -> Iterator[Environment]:
    """On leaving, every round has been saved."""
    root, config = workspace.root, workspace.params().game
    policy = Sampler.load(root / paths.POLICY / WEIGHTS_FILE) if (root / paths.POLICY).exists() else None
    game_file = workspace_copy(root, config.name) if config.name in BUILT_IN else Path(config.name)

    def open_game() -> Game:
        # The name is looked up each time, since the first start that is saved makes the workspace's copy.
        return load_game(game_in(root, config.name), None, config.stage)

    setup = None if config.name == ARENA else Setup(game_file, BUILT_IN.get(config.name))
    cast = Cast.of(open_game()) if setup is None else setup.cast()[0]
    with closing(Recorder(root, config)) as recorder:
        yield Environment(cast, open_game, policy, recorder=recorder, setup=setup)


def record_in_background(
    workspace: Workspace, title: str, names: Sequence[str], preset: str | None, confirm: Callable[[str], bool]
) -> None:
    """Until Ctrl-C. A browser's tab can hold any words, so a title that is not the whole one is to be confirmed."""
    from ..collectors.desktop.finding import window_titled
    from ..collectors.desktop.recorder import record_window

    footage, stop = Footage.of(workspace.params().game, names, "human"), Event()
    coreless = None if preset else coreless_spec(workspace.params().game.name)
    keyboard = (coreless and coreless.keyboard) or PRESETS[preset or "keypad"]

    def saved(episode: Episode) -> None:
        print(f"Saved {episode.header.id}: {episode.header.frames} frames, {len(episode.header.gaps)} gaps", flush=True)

    with closing(window_titled(title)) as window:
        if window.title != title and not confirm(window.title):
            raise WanToFightError(
                f"The one window with those words is {window.title!r}. If that is the emulator, give its whole title."
            )
        for ending in (signal.SIGINT, signal.SIGTERM):
            signal.signal(ending, lambda *_: stop.set())
        print(f"Recording while {window.title!r} has the focus. Ctrl-C stops.", flush=True)
        record_window(workspace.root, footage, window, keyboard, stop, saved)
