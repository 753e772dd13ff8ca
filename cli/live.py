"""Commands that serve the page."""

import shlex
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ..flows.workspace import paths
from ..models.config import BackendName
from .options import (
    Backend,
    Bios,
    Core,
    Device,
    EngineSource,
    Folder,
    Fp8,
    GameName,
    Players,
    Port,
    RealGame,
    Rom,
    chosen_engine,
    game_files,
    refuse_unused,
)

if TYPE_CHECKING:
    from ..play.environments import Environment

app = typer.Typer()
Host = Annotated[str, typer.Option(help="The address to listen on. Beyond loopback, the link gets a token.")]
_HOST, _PORT = "127.0.0.1", 8097


def open_environment(
    engine: Path | None,
    workspace: Path,
    game: str | None,
    backend: BackendName,
    device: str | None,
    fp8: bool,
) -> "Environment":
    from ..api import Engine
    from ..flows.live import engine_environment, engine_options

    bundle = chosen_engine(engine, workspace)
    loaded = Engine.load(bundle, device, backend=backend, fp8=fp8)
    options = engine_options(bundle, engine, workspace, loaded.backend, fp8)
    print(f"Backend: {loaded.backend}", file=sys.stderr, flush=True)
    return engine_environment(loaded, options, game, _games_folder(engine, workspace))


def _games_folder(engine: Path | None, workspace: Path) -> Path:
    """The workspace in which the engine's game may have been set up."""
    return engine if engine is not None and engine.is_dir() else workspace


@app.command()
def play(
    engine: EngineSource = None,
    game: RealGame = None,
    host: Host = _HOST,
    port: Port = _PORT,
    workspace: Folder = paths.DEFAULT_WORKSPACE,
    backend: Backend = "auto",
    device: Device = None,
    fp8: Fp8 = False,
) -> None:
    """Serve a page where two people fight inside the neural engine."""
    from ..flows.live import engine_to_play
    from ..flows.tracking.engines import SHIPPED_ENGINES, shipped_name
    from ..play.menu import Menu
    from ..play.server import serve

    environment = open_environment(engine_to_play(engine, workspace), workspace, game, backend, device, fp8)
    assert environment.engine is not None
    first = shipped_name(environment.engine.bundle.folder) or "yours"
    others = {
        name: partial(open_environment, folder, workspace, None, "auto", "cpu", False)
        for name, folder in SHIPPED_ENGINES.items()
        if name != first
    }
    serve(environment, host, port, Menu(first, others))


def _is_the_emulator(title: str) -> bool:
    return sys.stdin.isatty() and typer.confirm(f"Is {title!r} the emulator?")


@app.command()
def record(
    context: typer.Context,
    game: GameName = None,
    rom: Rom = None,
    bios: Bios = None,
    core: Core = None,
    host: Host = _HOST,
    port: Port = _PORT,
    window: Annotated[str | None, typer.Option(help="Serve no page, and record the window with this title.")] = None,
    players: Players = None,
    keyboard: Annotated[
        Literal["keypad", "laptop"] | None,
        typer.Option(help="The keys to log, with --window. By default the game file's, or else keypad."),
    ] = None,
    workspace: Folder = paths.DEFAULT_WORKSPACE,
) -> None:
    """Serve the same page on the real game, and save each round for the next run."""
    from ..flows.live import record_in_background, recording_environment, recording_workspace
    from ..play.server import serve

    if window is None:
        refuse_unused(context, "without --window", "players", "keyboard")
    else:
        refuse_unused(context, "with --window", "host", "port")
    ready = recording_workspace(workspace, game, game_files(rom, bios, core))
    if window is not None:
        record_in_background(ready, window, players or (), keyboard, _is_the_emulator)
        return
    with recording_environment(ready) as environment:
        serve(environment, host, port)


@app.command()
def export(
    context: typer.Context,
    engine: EngineSource = None,
    web: Annotated[Path | None, typer.Option(help="Write a folder that plays from any static host instead.")] = None,
    runtime: Annotated[
        Path | None, typer.Option(help="With --web, onnxruntime-web's tarball, where npm cannot fetch it.")
    ] = None,
    stun: Annotated[
        str | None,
        typer.Option(help="With --web, a STUN server's HOST:PORT, so that friends on two networks can play."),
    ] = None,
    with_game_content: Annotated[
        bool, typer.Option("--with-game-content", help="With --web, write out pictures of a game other than Arena.")
    ] = False,
    game: RealGame = None,
    workspace: Folder = paths.DEFAULT_WORKSPACE,
) -> None:
    """Add ONNX graphs to a small engine's bundle, so that it plays with no PyTorch. Or export it for the web."""
    from ..collectors.game_file import is_arena
    from ..episodes.errors import WanToFightError
    from ..flows.live import engine_to_play, export_site
    from ..models.backends.graphs import add_graphs
    from ..models.bundle import Bundle

    if web is None:
        refuse_unused(context, "without --web", "runtime", "stun", "game", "with_game_content")
        if str(engine).startswith(("models:", "hf:")):
            raise WanToFightError("A registered or fetched engine cannot be changed. Name a folder with a copy.")
    else:
        engine = engine_to_play(engine, workspace)
    if not (bundle := Bundle.open(chosen_engine(engine, workspace))).is_small:
        raise WanToFightError(f"{bundle.folder} is too large for ONNX Runtime on a CPU. Play it with PyTorch.")
    if web is None:
        add_graphs(bundle)
        print(f"{bundle.folder} has its graphs.")
        return
    name, advice = bundle.cast.game.name, "Put it on any static host, or try it"
    if not is_arena(bundle.cast.game):
        if not with_game_content:
            raise WanToFightError(
                f"The folder would hold frames of {name} and weights that draw more, which belong to that game's "
                "owner. If you have the right to publish them, or will keep them to yourself, pass --with-game-content."
            )
        advice = f"It holds pictures of {name}, so publish it only if you have the right to. Try it"
    fetched = export_site(bundle, game, _games_folder(engine, workspace), web, runtime, stun)
    print(f"Wrote {web}. A visitor fetches about {fetched / 1e6:.0f} MB. {advice} with:")
    print(f"python -m http.server --bind {_HOST} --directory {shlex.quote(str(web))}")
