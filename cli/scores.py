"""Commands that score engines and set them side by side."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ..flows.workspace import paths
from .operations import on_worker
from .options import (
    Backend,
    Detach,
    Device,
    EngineSource,
    Folder,
    Json,
    OnHosts,
    Port,
    RealGame,
    Settings,
    chosen_engine,
    refuse_unused,
)
from .printing import print_json, print_table

if TYPE_CHECKING:
    from ..evaluation.reports.page import Table

app = typer.Typer()
Short = Annotated[bool, typer.Option("--short", help="Score on the short suite alone, as `run` does.")]


def _print(table: "Table") -> None:
    print(table.caption)
    print_table([dict(zip(table.header, row, strict=True)) for row in table.rows])


@app.command()
def evaluate(
    context: typer.Context,
    engine: EngineSource = None,
    model: Annotated[str | None, typer.Option(help="Your own: FILE.py:NAME, or a suite's folder with videos.")] = None,
    name: Annotated[str | None, typer.Option(help="For --model, the name of its run and its report.")] = None,
    export: Annotated[Path | None, typer.Option(help="Only write the suite's starts and keys to this folder.")] = None,
    short: Short = False,
    game: Annotated[str | None, typer.Option(help="For a new workspace, the engine's game file.")] = None,
    workspace: Folder = paths.DEFAULT_WORKSPACE,
    settings: Settings = None,
    backend: Annotated[Literal["auto", "torch"] | None, typer.Option(help="By default engine.backend.")] = None,
    as_json: Json = False,
    device: Device = None,
) -> None:
    """Score an engine or any other model by the paper's protocols, and on control, combat and drift."""
    from ..evaluation.stats.intervals import Figure
    from ..evaluation.stats.measures import MEASURES
    from ..flows.launch import launch_evaluation, launch_export
    from ..flows.outsiders import named_outsider

    if export:
        refuse_unused(context, "with --export", "engine", "model", "name", "backend", "as_json")
        launch_export(workspace, export, game, settings or (), short)
        print(f"Wrote the suite to {export}. Put each video beside its keys, and pass the folder to --model.")
        return
    refuse_unused(context, *(("with --model", "engine", "backend") if model else ("without --model", "name")))
    source = named_outsider(model, name) if model else chosen_engine(engine, workspace)
    overrides = [*(settings or ()), *([f"engine.backend={backend}"] if backend else [])]
    scored = launch_evaluation(workspace, source, game, overrides, short)
    if as_json:
        print_json(scored)
        return
    rows = [
        {"measure": measure}
        | {who: Figure(**row[measure]).text() if measure in row else "" for who, row in scored["figures"].items()}
        for measure in MEASURES
    ]
    print_table([row for row in rows if any(list(row.values())[1:])])
    for measure, reason in scored["unavailable"].items():
        print(f"Unavailable: {measure}. {reason}")
    for doubt in scored["warnings"]:
        print(f"Warning: {doubt}")
    print(scored["verdict"], "Suite:  {suite} {suite_version}".format(**scored["provenance"]), sep="\n")
    print(f"Report: {scored['report']}\nMLflow: run {scored['mlflow_run']}; see it with `wantofight ui`")


@app.command()
def search(
    engine: EngineSource = None,
    game: RealGame = None,
    minutes: Annotated[float, typer.Option(min=0.05, max=600, help="Of keys to try, in the game's own time.")] = 10,
    seed: Annotated[int, typer.Option(min=0, help="One seed gives every engine of a game the same keys.")] = 0,
    out: Annotated[Path | None, typer.Option(help="The report's folder. By default report/search.")] = None,
    workspace: Folder = paths.DEFAULT_WORKSPACE,
    backend: Backend = "auto",
    as_json: Json = False,
    device: Device = None,
) -> None:
    """Look for keys on which an engine and the real game disagree, and show them side by side."""
    from ..api import Engine, WanToFightError
    from ..evaluation.reports.search_page import write_search
    from ..evaluation.search.searching import search as search_faults
    from ..evaluation.stats.results import PAGE_FILE
    from ..flows.live import real_game

    loaded = Engine.load(chosen_engine(engine, workspace), device, backend=backend).unchecked()
    if (found := real_game(loaded.bundle, game, workspace)) is None:
        raise WanToFightError(f"A search needs the real {loaded.bundle.cast.game.name}. Name its file with --game.")
    out = out or workspace / paths.SEARCH_REPORT
    out.mkdir(parents=True, exist_ok=True)
    with found[0]() as opened:
        write_search(out, faults := search_faults(opened, loaded, minutes, seed), opened, loaded)
    groups = {name: len(group) for name, group in faults.groups().items()}
    if as_json:
        print_json({"faults_a_minute": faults.rates(), "groups": groups, "report": out / PAGE_FILE})
        return
    print_table([{"fault": kind, "a minute": round(rate, 2)} for kind, rate in faults.rates().items()])
    print_table([{"group": name, "found": count} for name, count in groups.items()])
    print(f"Report: {out / PAGE_FILE}")


@app.command()
def ablate(
    context: typer.Context,
    variants: Annotated[
        list[str] | None,
        typer.Option("--variant", help="NAME:section.name=value or NAME:WORKSPACE. By default the paper's ablations."),
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, max=20, help="How many times to train each variant.")] = 1,
    short: Short = False,
    workspace: Folder = paths.DEFAULT_WORKSPACE,
    settings: Settings = None,
    remote: OnHosts = False,
    detach: Detach = False,
    as_json: Json = False,
    device: Device = None,
) -> None:
    """Train and score variants from several seeds, on the workspace's data and codec, and give one table."""
    if remote:
        refuse_unused(context, "with --remote", "settings", "device")
        on_worker(workspace, "ablate", {"seeds": seeds, "variants": variants or [], "short": short}, detach, as_json)
        return
    refuse_unused(context, "without --remote", "detach")
    from ..evaluation.ablations import ABLATIONS_FILE, Ablations
    from ..evaluation.stats.results import PAGE_FILE
    from ..flows.launch import launch_ablation

    run_id, folder = launch_ablation(workspace, seeds, settings or (), variants or (), short)
    ablations = Ablations.read(folder / ABLATIONS_FILE)
    if as_json:
        print_json({"mlflow_run": run_id, "report": folder / PAGE_FILE, **ablations.model_dump(exclude={"format"})})
        return
    for table in ablations.tables():
        _print(table)
    print(*ablations.notes, f"Training seeds for each variant: {seeds}", sep="\n")
    print(f"Report: {folder / PAGE_FILE}\nMLflow: run {run_id}; see it with `wantofight ui`")


@app.command()
def compare(
    runs: Annotated[list[str], typer.Argument(help="Engines as `engines` lists them, MLflow runs, or report folders.")],
    workspace: Folder = paths.DEFAULT_WORKSPACE,
    as_json: Json = False,
) -> None:
    """Show the parameters that differ, and each run's paired difference from the first."""
    from ..episodes.errors import WanToFightError
    from ..evaluation.stats.measures import MEASURES
    from ..evaluation.stats.results import STUDENT, Provenance, differing
    from ..flows.tracking.comparison import Scored, changes, judged

    if len(runs) < 2 or len(set(runs)) < len(runs):
        raise WanToFightError("Name two or more runs, each once.")
    scored = [Scored.find(workspace.resolve(), name) for name in runs]
    settings = differing([run.results for run in scored])
    if not as_json:
        # An outside model has none of an engine's parameters, which would fill the screen.
        lone = {name for name in settings if sum(name in run.results.parameters for run in scored) == 1}
        shown = [name for name in settings if name not in lone or name in Provenance.model_fields]
        print_table([{"differs in": name, **dict(zip(runs, settings[name], strict=True))} for name in shown])
    changed = dict(zip(runs[1:], changes(scored), strict=True))
    said = dict(zip(changed, judged(scored, list(changed.values())), strict=True))
    doubts = list(dict.fromkeys(doubt for run in scored for doubt in run.results.doubts()))
    if as_json:
        figures = {
            run: {name: {**change.model_dump(), "verdict": said[run][name]} for name, change in by_measure.items()}
            for run, by_measure in changed.items()
        }
        print_json({"runs": runs, "parameters": settings, "differences": figures, "warnings": doubts})
        return
    for (run, by_measure), other in zip(changed.items(), scored[1:], strict=True):
        print_table(
            [
                {
                    "measure": name,
                    runs[0]: scored[0].results.figures[STUDENT][name].value,
                    run: other.results.figures[STUDENT][name].value,
                    "difference [95%]": change.text(signed=True),
                    "": said[run][name],
                }
                for name, change in by_measure.items()
                if name in MEASURES
            ]
        )
    for doubt in doubts:
        print(f"Warning: {doubt}")


@app.command()
def ui(workspace: Folder = paths.DEFAULT_WORKSPACE, mlflow_port: Port = 5000, prefect_port: Port = 4200) -> None:
    """Serve MLflow's and Prefect's pages on the workspace."""
    from ..flows.tracking.pages import serve_pages
    from ..flows.workspace.workspace import Workspace

    serve_pages(Workspace.open(workspace).root, mlflow_port, prefect_port)
