"""Commands that make a workspace and run its stages."""

from typing import Annotated

import typer

from ..flows import paths
from .options import Bios, Core, Folder, GameName, Json, Profile, Rom, Settings, game_files
from .printing import print_json, print_table

app = typer.Typer()


@app.command()
def init(
    workspace: Folder = paths.DEFAULT_WORKSPACE,
    profile: Profile = None,
    game: GameName = None,
    rom: Rom = None,
    bios: Bios = None,
    core: Core = None,
    settings: Settings = None,
) -> None:
    """Make a workspace, or change its parameters."""
    from ..flows.launch import initialised

    with initialised(workspace, profile, game, settings or (), game_files(rom, bios, core)) as ready:
        print(f"The workspace is {ready.root}. Its parameters are in {paths.PARAMS}.")


@app.command()
def run(
    workspace: Folder = paths.DEFAULT_WORKSPACE,
    profile: Profile = None,
    game: GameName = None,
    rom: Rom = None,
    bios: Bios = None,
    core: Core = None,
    settings: Settings = None,
    until: Annotated[str | None, typer.Option(help="Stop after this stage.")] = None,
    as_json: Json = False,
) -> None:
    """Run every stage that is out of date, from recordings to scores."""
    from ..evaluation.report import Report
    from ..evaluation.results import PAGE_FILE
    from ..flows.launch import initialised, launch

    with initialised(workspace, profile, game, settings or (), game_files(rom, bios, core)) as ready:
        run_id, root = launch(ready, until), ready.root
    report = Report.read(root / paths.SCORES) if until in (None, "evaluate") else None
    if as_json:
        print_json(
            {"workspace": root, "mlflow_run": run_id, **(report.model_dump(exclude={"format"}) if report else {})}
        )
        return
    if report:
        print_table([{"subject": name, **scores} for name, scores in report.scores.items()])
        print_table([report.speed])
        print(f"Engine: {root / paths.ENGINE}\nVideo:  {root / paths.VIDEO}\nReport: {root / paths.REPORT / PAGE_FILE}")
    print(f"MLflow: run {run_id}; see it with `wantofight ui`")


@app.command()
def collect(workspace: Folder = paths.DEFAULT_WORKSPACE, settings: Settings = None, as_json: Json = False) -> None:
    """Verify the game, learn the keyboard policy and play it back: `run` as far as the dataset."""
    run(workspace, settings=settings, until="playback", as_json=as_json)


@app.command()
def stage(name: str, workspace: Folder = paths.DEFAULT_WORKSPACE, settings: Settings = None) -> None:
    """Run one stage bare, without Prefect, DVC or MLflow."""
    from ..flows.stages.runner import run_stage
    from ..flows.workspace import Workspace

    run_stage(Workspace.prepare(Workspace.open(workspace).root, settings=settings or ()), name)
