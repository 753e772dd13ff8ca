"""Commands that serve the page, and time it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ..flows import paths
from .options import Bios, Core, EngineSource, Folder, GameName, Json, Players, Port, Rom, game_files
from .printing import print_json, print_table

if TYPE_CHECKING:
    from ..play.venues import EngineVenue

app = typer.Typer()
Host = Annotated[str, typer.Option(help="The address to listen on. Beyond loopback, the link gets a token.")]
RealGame = Annotated[str | None, typer.Option(help="The engine's game file, if its game is not built in.")]
_HOST, _PORT = "127.0.0.1", 8097


def _engine_venue(source: Path, game: str | None) -> "EngineVenue":
    from ..api import Engine
    from ..flows.live import engine_venue

    return engine_venue(Engine.load(source), game, source)


@app.command()
def play(
    engine: EngineSource = None,
    game: RealGame = None,
    host: Host = _HOST,
    port: Port = _PORT,
    workspace: Folder = paths.DEFAULT_WORKSPACE,
) -> None:
    """Serve a page where two people fight inside the neural engine."""
    from ..play.server import serve

    serve(_engine_venue(engine or workspace, game), host, port)


@app.command()
def record(
    game: GameName = None,
    rom: Rom = None,
    bios: Bios = None,
    core: Core = None,
    host: Host = _HOST,
    port: Port = _PORT,
    window: Annotated[str | None, typer.Option(help="Serve no page, and record the window with this title.")] = None,
    players: Players = None,
    keyboard: Annotated[Literal["keypad", "laptop"], typer.Option(help="The keys to log, with --window.")] = "keypad",
    workspace: Folder = paths.DEFAULT_WORKSPACE,
) -> None:
    """Serve the same page on the real game, and save each round for the next run."""
    from ..flows.live import record_in_background, recording_venue, recording_workspace
    from ..play.server import serve

    ready = recording_workspace(workspace, game, game_files(rom, bios, core))
    if window is not None:
        record_in_background(ready, window, players or (), keyboard)
        return
    with recording_venue(ready) as venue:
        serve(venue, host, port)


@app.command()
def bench(
    engine: EngineSource = None,
    game: RealGame = None,
    seconds: Annotated[int, typer.Option(min=2, max=600, help="How long each part lasts.")] = 120,
    collection: Annotated[bool, typer.Option("--collection", help="Time playback of the real game instead.")] = False,
    workspace: Folder = paths.DEFAULT_WORKSPACE,
    as_json: Json = False,
) -> None:
    """Measure frame rate and input delay with rollback, with plain chunks, and in the real game."""
    from ..collectors.benchmark import benchmark as time_collection
    from ..flows.workspace import params_for

    if collection:
        params = params_for(workspace, game)
        results = {"collection": time_collection(params.game, params.playback, seconds)}
    else:
        from ..play.bench import benchmark

        results = benchmark(_engine_venue(engine or workspace, game), seconds)
    if as_json:
        print_json(results)
    else:
        print_table([{"mode": mode, **figures} for mode, figures in results.items()])
