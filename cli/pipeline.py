"""Commands that make a workspace and run its stages."""

from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Annotated, Literal

import typer

from ..episodes.errors import WanToFightError
from ..flows.workspace import paths
from .operations import on_worker
from .options import (
    Bios,
    Core,
    Detach,
    Device,
    DryRun,
    Folder,
    GameName,
    Json,
    OnHosts,
    Profile,
    Rom,
    Settings,
    game_files,
    refuse_unused,
)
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
    role: Annotated[
        Literal["all", "emulator", "trainer"] | None,
        typer.Option(help="An emulator only collects. A trainer has no game."),
    ] = None,
    remote: Annotated[str | None, typer.Option(help="The DVC remote to share: a folder, or s3://BUCKET/PATH.")] = None,
) -> None:
    """Make a workspace, or change its parameters. A new one with a remote starts from its trainer's parameters."""
    from ..flows.hosts.opening import initialised, joined

    changes = [*(settings or ()), *([f"operations.role={role}"] if role else ())]
    files = game_files(rom, bios, core)
    with (
        initialised(workspace, profile, game, changes, files)
        if remote is None
        else joined(workspace, remote, profile, game, changes, files)
    ) as ready:
        print(f"The workspace is {ready.root}. Its parameters are in {paths.PARAMS}.")


@app.command()
def run(
    context: typer.Context,
    workspace: Folder = paths.DEFAULT_WORKSPACE,
    profile: Profile = None,
    game: GameName = None,
    rom: Rom = None,
    bios: Bios = None,
    core: Core = None,
    settings: Settings = None,
    until: Annotated[str | None, typer.Option(help="Stop after this stage.")] = None,
    as_json: Json = False,
    dry_run: DryRun = False,
    device: Device = None,
) -> None:
    """Run every stage that is out of date, from recordings to scores."""
    if dry_run:
        refuse_unused(context, "with --dry-run", "rom", "bios", "core")
        _show_plan(workspace, profile, game, settings or [], until, as_json)
        return
    from ..evaluation.stats.results import PAGE_FILE, Report
    from ..flows.hosts.opening import initialised
    from ..flows.launch import launch

    with initialised(workspace, profile, game, settings or (), game_files(rom, bios, core)) as ready:
        run_id, root, kept = launch(ready, until), ready.root, ready.keep_engine()
    report = Report.read(root / paths.SCORES) if until in (None, "evaluate") else None
    if as_json:
        print_json(
            {"workspace": root, "mlflow_run": run_id, **(report.model_dump(exclude={"format"}) if report else {})}
        )
        return
    if report:
        measures = dict.fromkeys(measure for scores in report.scores.values() for measure in scores)
        subjects = report.scores.items()
        print_table([{"measure": name} | {who: row.get(name) for who, row in subjects} for name in measures])
        print_table([report.speed])
        print(f"Engine: {root / paths.ENGINE}", *([f"kept as {kept.name}"] if kept else []), sep=", ")
        print(f"Video:  {root / paths.VIDEO}\nReport: {root / paths.REPORT / PAGE_FILE}")
    print(f"MLflow: run {run_id}; see it with `wantofight ui`")


def _show_plan(
    folder: Path, profile: str | None, game: str | None, settings: list[str], until: str | None, as_json: bool
) -> None:
    from ..flows.diagnostics.planning import plan
    from ..flows.workspace.environment import configure
    from ..flows.workspace.workspace import document_for

    configure(folder.resolve())
    reasons = plan(folder.resolve(), document_for(folder, game, profile, settings), until)
    if as_json:
        print_json(reasons)
    elif reasons:
        print_table([{"would run": name, "why": reason} for name, reason in reasons.items()])
    else:
        print("Every stage is up to date.")


@app.command()
def collect(
    context: typer.Context,
    workspace: Folder = paths.DEFAULT_WORKSPACE,
    settings: Settings = None,
    as_json: Json = False,
    hours: Annotated[float, typer.Option(min=0, max=1000, help="Add this much play, as a new dataset version.")] = 0,
    faults: Annotated[
        Path | None, typer.Option(help="A search's faults.json. Spend --hours on those keys and their neighbours.")
    ] = None,
    remote: OnHosts = False,
    detach: Detach = False,
) -> None:
    """Verify the game, learn the keyboard policy and play it back: `run` as far as the dataset."""
    from ..flows.hosts.opening import initialised
    from ..flows.launch import launch_collection, launch_mending

    if not remote:
        refuse_unused(context, "without --remote", "detach")
    if faults and (remote or not hours):
        raise typer.BadParameter("--faults needs --hours, and plays on this machine.")
    if remote:
        if not hours > 0 or settings:
            raise typer.BadParameter("--remote needs --hours, and takes no --set.")
        on_worker(workspace, "collect", {"hours": hours}, detach, as_json)
    elif not hours:
        run(context, workspace, settings=settings, until="playback", as_json=as_json)
    else:
        with initialised(workspace, None, None, settings or (), {}) as ready:
            version = launch_mending(ready, faults, hours) if faults else launch_collection(ready, hours)
        if as_json:
            print_json({"workspace": ready.root, "dataset_version": version})
        else:
            print(f"The dataset is now version {version}.")


@app.command()
def stage(
    name: str, workspace: Folder = paths.DEFAULT_WORKSPACE, settings: Settings = None, device: Device = None
) -> None:
    """Run one stage alone, without Prefect, DVC or MLflow."""
    from ..flows.stages.cluster import under_torchrun
    from ..flows.stages.runner import run_stage
    from ..flows.workspace.locking import locked
    from ..flows.workspace.processes import end_with_owner
    from ..flows.workspace.workspace import Workspace

    end_with_owner()
    root = Workspace.open(workspace).root
    try:
        # The process that started torchrun has the lock, and a launcher may not pass its variables on.
        with nullcontext() if under_torchrun() else locked(root):
            run_stage(Workspace.prepare(root, settings=settings or ()), name)
    except WanToFightError as error:
        # A flow shows this on Prefect's page, which has none of a stage's output.
        with suppress(OSError):
            (root / paths.FAILURE).write_text(str(error), encoding="utf-8")
        raise


@app.command()
def pack(
    out: Annotated[Path, typer.Argument(help="A new folder.")], workspace: Folder = paths.DEFAULT_WORKSPACE
) -> None:
    """Pack the parameters, weights, checkpoints and data as files of at most 16 MB, to train on at another machine."""
    from ..flows.hosts.moving import pack as write_pack
    from ..flows.hosts.opening import initialised
    from ..flows.workspace.workspace import Workspace

    with initialised(Workspace.open(workspace).root, None, None, (), {}) as ready:
        print(f"Wrote {write_pack(ready, out)} parts to {out}. Carry on with `wantofight unpack {out}`.")


@app.command()
def unpack(folder: Path, workspace: Folder = paths.DEFAULT_WORKSPACE) -> None:
    """Make a new workspace from a pack. `run` then plays its data again and resumes from its checkpoint."""
    from ..flows.hosts.moving import unpack as read_pack

    read_pack(folder, workspace.resolve())
    print(f"The workspace is {workspace.resolve()}. Carry on with `wantofight run`.")
