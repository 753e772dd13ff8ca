"""The command that times play, collection, or a profile's networks."""

from typing import Annotated

import typer

from ..flows.workspace import paths
from .live import open_environment
from .options import Backend, Device, EngineSource, Folder, Fp8, Json, RealGame, refuse_unused
from .printing import print_json, print_table

app = typer.Typer()


@app.command()
def bench(
    context: typer.Context,
    engine: EngineSource = None,
    game: RealGame = None,
    seconds: Annotated[int, typer.Option(min=2, max=600, help="How long each part lasts.")] = 120,
    collection: Annotated[bool, typer.Option("--collection", help="Time playback of the real game instead.")] = False,
    workspace: Folder = paths.DEFAULT_WORKSPACE,
    as_json: Json = False,
    backend: Backend = "auto",
    device: Device = None,
    fp8: Fp8 = False,
    profile: Annotated[str | None, typer.Option(help="Time this profile's engine on random weights instead.")] = None,
    chunks: Annotated[int, typer.Option(min=1, max=10_000, help="With --profile, the chunks that a row times.")] = 20,
    only: Annotated[list[str] | None, typer.Option(help="With --profile, a row to time. Can be repeated.")] = None,
    training: Annotated[bool, typer.Option("--training", help="With --profile, time each stage's step too.")] = False,
    settings: Annotated[list[str] | None, typer.Option("--set", help="With --profile, section.name=value.")] = None,
) -> None:
    """Measure frame rate and input delay with rollback, with plain chunks, and in the real game."""
    if profile is not None:
        refuse_unused(
            context, "with --profile", "engine", "game", "seconds", "collection", "workspace", "backend", "fp8"
        )
        _bench_profile(profile, settings or [], chunks, only or [], training, as_json)
        return
    refuse_unused(context, "without --profile", "only", "training", "settings", "chunks")
    if collection:
        refuse_unused(context, "with --collection", "engine", "backend", "device", "fp8")
        from ..collectors.rollouts.benchmark import benchmark as time_collection
        from ..flows.workspace.workspace import params_for

        params = params_for(workspace, game)
        results = {"collection": time_collection(params.game, params.playback, seconds)}
    else:
        from ..play.bench import benchmark

        results = benchmark(open_environment(engine, workspace, game, backend, device, fp8), seconds)
    if as_json:
        print_json(results)
    else:
        print_table([{"mode": mode, **figures} for mode, figures in results.items()])


def _bench_profile(
    profile: str, settings: list[str], chunks: int, only: list[str], training: bool, as_json: bool
) -> None:
    from ..episodes.errors import WanToFightError
    from ..evaluation.benchmarks.meter import device_name, matrix_rate
    from ..flows.diagnostics.benchmark import chunk_rows, failed_checks, step_rows
    from ..flows.workspace.params import profile_params
    from ..models.weights import best_device

    params, device = profile_params(profile, settings), best_device()
    rate = matrix_rate(device)
    rows, steps = dict(chunk_rows(params, chunks, rate, only)), dict(step_rows(params)) if training else {}
    host = {"device": device_name(device), "matrix_tflops": rate / 1e12}
    if as_json:
        print_json({**host, "chunks": rows, "training": steps})
    else:
        print_table([host])
        print_table([{"path": name, **row} for name, row in rows.items()])
        if steps:
            print_table([{"stage": name, **row} for name, row in steps.items()])
    if failed := failed_checks(rows):
        raise WanToFightError(f"{', '.join(failed)} differ from the plain path by too much. Do not use them.")
