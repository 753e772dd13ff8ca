"""Commands that score engines and set them side by side."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ..flows.workspace import paths
from .options import Device, EngineSource, Folder, Json, Port, Settings, chosen_engine
from .printing import print_json, print_table

if TYPE_CHECKING:
    from ..evaluation.reports.page import Table

app = typer.Typer()


def _print(table: "Table") -> None:
    print(table.caption)
    print_table([dict(zip(table.header, row, strict=True)) for row in table.rows])


@app.command()
def evaluate(
    engine: EngineSource = None,
    game: Annotated[str | None, typer.Option(help="For a new workspace, the engine's game file.")] = None,
    workspace: Folder = paths.DEFAULT_WORKSPACE,
    settings: Settings = None,
    backend: Annotated[Literal["auto", "torch"] | None, typer.Option(help="By default engine.backend.")] = None,
    as_json: Json = False,
    device: Device = None,
) -> None:
    """Score an engine by the paper's protocols, and on control, combat and drift."""
    from ..evaluation.reports.summary import verdict
    from ..evaluation.stats.measures import MEASURES
    from ..evaluation.stats.results import PAGE_FILE, Results
    from ..flows.launch import launch_evaluation

    run_id, folder = launch_evaluation(workspace, chosen_engine(engine, workspace), game, settings or (), backend)
    results = Results.of(folder)
    if as_json:
        said = {"verdict": verdict(results), "warnings": results.doubts()}
        print_json(
            {"mlflow_run": run_id, "report": folder / PAGE_FILE, **said, **results.model_dump(exclude={"format"})}
        )
        return
    rows = [
        {"measure": name}
        | {subject: row[name].text() if name in row else "" for subject, row in results.figures.items()}
        for name in MEASURES
    ]
    print_table([row for row in rows if any(list(row.values())[1:])])
    for name, reason in results.unavailable.items():
        print(f"Unavailable: {name}. {reason}")
    for doubt in results.doubts():
        print(f"Warning: {doubt}")
    print(verdict(results))
    print(f"Report: {folder / PAGE_FILE}\nMLflow: run {run_id}; see it with `wantofight ui`")


@app.command()
def ablate(
    seeds: Annotated[int, typer.Option(min=1, max=20, help="How many times to train each variant.")] = 1,
    workspace: Folder = paths.DEFAULT_WORKSPACE,
    settings: Settings = None,
    as_json: Json = False,
    device: Device = None,
) -> None:
    """Train and score the paper's ablations at equal steps, on the workspace's data and codec."""
    from ..evaluation.ablations import ABLATIONS_FILE, Ablations
    from ..evaluation.stats.results import PAGE_FILE
    from ..flows.launch import launch_ablation

    run_id, folder = launch_ablation(workspace, seeds, settings or ())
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
    from ..evaluation.stats.results import STUDENT
    from ..flows.tracking.comparison import Scored, changes, differing, judged

    if len(runs) < 2 or len(set(runs)) < len(runs):
        raise WanToFightError("Name two or more runs, each once.")
    scored = [Scored.find(workspace.resolve(), name) for name in runs]
    settings = differing(scored)
    if not as_json:
        print_table([{"differs in": name, **dict(zip(runs, values, strict=True))} for name, values in settings.items()])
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
