"""Commands that turn a key trace into video."""

from itertools import chain
from pathlib import Path
from typing import Annotated, Literal

import typer

from ..flows import paths
from .options import EngineSource, Folder, Out

app = typer.Typer()
Trace = Annotated[Path, typer.Option(help="A key trace: CSV or Parquet, with columns p1_jump ... p2_heavy_kick.")]
StartNumber = Annotated[int, typer.Option(min=0, help="Which start. A number is the same start in both commands.")]


@app.command()
def generate(
    keys: Trace,
    out: Out,
    engine: EngineSource = None,
    start: StartNumber = 0,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the sampler's noise.")] = 0,
    workspace: Folder = paths.DEFAULT_WORKSPACE,
) -> None:
    """Play a key trace through the neural engine."""
    from ..api import Engine, WanToFightError
    from ..episodes.trace import read_trace
    from ..episodes.video import write_video
    from ..flows.engines import find_engine
    from ..models.engine import play_trace

    trace, loaded = read_trace(keys), Engine.load(find_engine(engine, workspace))
    if start >= len(loaded.starts):
        raise WanToFightError(f"This engine has starts 0 to {len(loaded.starts) - 1}; got --start {start}.")
    write_video(out, play_trace(loaded, loaded.starts[start], trace, seed), len(trace) + 1)
    print(f"Wrote {len(trace) + 1} frames to {out}")


@app.command()
def render(
    keys: Trace,
    out: Out,
    game: Annotated[str, typer.Option(help="arena, boxing, kof97 or a game file.")] = "arena",
    start: StartNumber = 0,
    size: Annotated[tuple[int, int] | None, typer.Option(help="Width and height. By default the game's own.")] = None,
    stage: Annotated[Literal["still", "scrolling"], typer.Option(help="Arena's stage.")] = "still",
    workspace: Folder = paths.DEFAULT_WORKSPACE,
) -> None:
    """Play a key trace through the real game."""
    from ..collectors.game_file import load_game
    from ..episodes.trace import read_trace
    from ..episodes.video import write_video
    from ..flows.workspace import game_in

    trace = read_trace(keys)
    with load_game(game_in(workspace, game), size, stage) as opened:
        write_video(out, chain([opened.reset(start).frame], map(opened.step, trace)), len(trace) + 1)
    print(f"Wrote {len(trace) + 1} frames to {out}")
