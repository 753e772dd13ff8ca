"""Commands that turn a key trace into video."""

from itertools import chain
from pathlib import Path
from typing import Annotated, Literal

import typer

from ..flows.workspace import paths
from .options import Backend, Device, EngineSource, Folder, Fp8, OtherGame, Out, chosen_engine

app = typer.Typer()
Trace = Annotated[Path, typer.Option(help="A key trace: CSV or Parquet, with columns p1_jump ... p2_heavy_kick.")]
StartNumber = Annotated[int, typer.Option(min=0, help="Which start. A number is the same start in both commands.")]
Enlarged = Annotated[bool, typer.Option("--enlarge", help="Enlarge small frames by a whole factor, for watching.")]


@app.command()
def generate(
    keys: Trace,
    out: Out,
    engine: EngineSource = None,
    start: StartNumber = 0,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the sampler's noise.")] = 0,
    engine_id: Annotated[str | None, typer.Option(help="Refuse any other engine. A saved match gives it.")] = None,
    backend: Backend = "auto",
    device: Device = None,
    fp8: Fp8 = False,
    enlarged: Enlarged = False,
    workspace: Folder = paths.DEFAULT_WORKSPACE,
) -> None:
    """Play a key trace through the neural engine."""
    from ..api import Engine, WanToFightError
    from ..episodes.trace import read_trace
    from ..episodes.video import enlarge, write_video
    from ..models.config import bundle_id
    from ..models.engine import play_trace

    trace, folder = read_trace(keys), chosen_engine(engine, workspace, or_shipped=True)
    if engine_id not in (None, found := bundle_id(folder)):
        raise WanToFightError(f"These keys need engine {engine_id}, but {folder} is {found}. Name it with --engine.")
    loaded = Engine.load(folder, device, backend=backend, fp8=fp8)
    if start >= len(loaded.starts):
        raise WanToFightError(f"This engine has starts 0 to {len(loaded.starts) - 1}; got --start {start}.")
    frames = play_trace(loaded, loaded.starts[start], loaded.bundle.cast.forbidden.clean(trace), seed)
    write_video(out, map(enlarge, frames) if enlarged else frames, len(trace) + 1, loaded.bundle.cast.game.rate)
    print(f"Wrote {len(trace) + 1} frames to {out}")


@app.command()
def render(
    keys: Trace,
    out: Out,
    game: OtherGame = None,
    start: StartNumber = 0,
    size: Annotated[tuple[int, int] | None, typer.Option(help="Width and height. By default the game's own.")] = None,
    stage: Annotated[
        Literal["still", "scrolling", "tournament", "street"] | None,
        typer.Option(help="Arena's. By default the workspace's."),
    ] = None,
    enlarged: Enlarged = False,
    workspace: Folder = paths.DEFAULT_WORKSPACE,
) -> None:
    """Play a key trace through the real game."""
    from ..collectors.game_file import load_game
    from ..episodes.trace import read_trace
    from ..episodes.video import enlarge, write_video
    from ..flows.workspace.workspace import Workspace, params_for

    trace = read_trace(keys)
    config = params_for(
        workspace if workspace == paths.DEFAULT_WORKSPACE else Workspace.open(workspace).root, game
    ).game
    with load_game(config.name, size, stage or (config.stage if game is None else "still")) as opened:
        frames = chain([opened.reset(start).frame], map(opened.step, opened.forbidden.clean(trace)))
        write_video(out, map(enlarge, frames) if enlarged else frames, len(trace) + 1, opened.info.rate)
    print(f"Wrote {len(trace) + 1} frames to {out}")
