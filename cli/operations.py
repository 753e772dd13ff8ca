"""Commands for running unattended: deploy, serve, retrain, roll back and clean."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from ..episodes.errors import WanToFightError
from ..flows.workspace import paths
from .options import Detach, Device, DryRun, Folder, Json, OnHosts, Settings, refuse_unused
from .printing import print_json, print_table

app = typer.Typer()


def _name(folder: Path) -> str:
    """Also gets the environment ready. A machine that only gives orders needs no workspace."""
    from ..flows.workspace.environment import configure
    from ..flows.workspace.workspace import params_for

    configure(folder.resolve() if (folder / paths.PARAMS).exists() else Path.home())
    return params_for(folder, None).operations.name


def on_worker(
    folder: Path, job: Literal["collect", "retrain", "ablate"], parameters: dict[str, Any], detach: bool, as_json: bool
) -> None:
    name = _name(folder)
    from ..episodes.progress import progress
    from ..flows.hosts.dispatch import follow, submit
    from ..flows.hosts.server import require_hosts, server

    with server() as client:
        require_hosts(client, name, job)
        run = submit(name, job, parameters)
        if not detach:
            with progress(job, 100, unit="%", shown=job == "collect") as bar:
                follow([run], lambda share: bar.update(round(100 * share) - bar.n), retry=False)
        state = client.read_flow_run(run).state
    text = f"Started run {run}." if detach or state is None else state.message
    if as_json:
        print_json({"prefect_run": run, "text": text})
    else:
        print(text)


@app.command()
def deploy(
    workspace: Folder = paths.DEFAULT_WORKSPACE,
    cron: Annotated[str | None, typer.Option(help="When to retrain, or `never`. By default operations.cron.")] = None,
    timezone: Annotated[str | None, typer.Option(help="The schedule's, such as Europe/Lisbon.")] = None,
    hours: Annotated[float | None, typer.Option(help="To collect before each scheduled retraining.")] = None,
) -> None:
    """Register the flows and the retraining schedule on the Prefect server. Running it again updates them."""
    import json

    from ..flows.workspace.workspace import Workspace, params_for

    _name(root := Workspace.open(workspace).root)
    from ..flows.deploying import deploy as register

    given = {
        name: value for name, value in {"cron": cron, "timezone": timezone, "hours": hours}.items() if value is not None
    }
    settings = [f"operations.{name}={json.dumps(None if value == 'never' else value)}" for name, value in given.items()]
    config = params_for(root, None, settings=settings).operations
    print(*(f"Deployed {name}" for name in register(config)), sep="\n")
    Workspace.prepare(root, settings=settings)
    print(f"Retraining runs at {config.cron}, {config.timezone}." if config.cron else "Retraining has no schedule.")


@app.command()
def worker(
    role: Annotated[Literal["emulator", "trainer"], typer.Option(help="Which flows to serve.")],
    workspace: Folder = paths.DEFAULT_WORKSPACE,
    device: Device = None,
) -> None:
    """Serve one role for the Prefect server, from this workspace."""
    from filelock import FileLock, Timeout

    from ..flows.data.batches import mend
    from ..flows.workspace.workspace import Workspace

    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "INFO")
    opened = Workspace.prepare(Workspace.open(workspace).root)
    _name(opened.root)
    from ..flows.worker import serve

    lock = FileLock(opened.root / paths.WORK / f"{role}.lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise WanToFightError(f"Another {role} worker is using {workspace}.") from None
    mend(opened.root)
    serve(opened, role)


@app.command()
def retrain(
    context: typer.Context,
    workspace: Folder = paths.DEFAULT_WORKSPACE,
    hours: Annotated[float, typer.Option(min=0, max=1000, help="Collect this much play first.")] = 0,
    from_scratch: Annotated[bool, typer.Option("--from-scratch", help="Do not start from the champion.")] = False,
    settings: Settings = None,
    remote: OnHosts = False,
    detach: Detach = False,
    as_json: Json = False,
    device: Device = None,
) -> None:
    """Train on what is new, register the engine, and make it the champion if it is better."""
    from ..flows.hosts.opening import initialised, require_training

    if remote:
        if settings:
            raise typer.BadParameter("--remote takes no --set: the trainer has its own params.yaml.")
        refuse_unused(context, "with --remote", "device")
        on_worker(workspace, "retrain", {"hours": hours, "from_scratch": from_scratch}, detach, as_json)
        return
    refuse_unused(context, "without --remote", "detach")
    with initialised(workspace, None, None, settings or (), {}) as ready:
        require_training(ready)
        from ..flows.retraining import retraining

        outcome = retraining(ready.root, hours, from_scratch)
    if as_json:
        print_json(asdict(outcome))
    else:
        print(outcome.text)


@app.command()
def engines(workspace: Folder = paths.DEFAULT_WORKSPACE, as_json: Json = False) -> None:
    """List the registered engines with each one's decision, and the others that this workspace has made."""
    name, root = _name(workspace), workspace.resolve()
    from ..flows.tracking.registry import CHAMPION, Registry
    from ..flows.tracking.runs import has_store
    from ..flows.workspace.kept import kept_copy, kept_engines

    rows, others = list[dict[str, object]](), kept_engines(root)
    if has_store(root) or not others:
        registry = Registry.existing(root, name)
        champion = registry.find(CHAMPION)
        for version in registry.versions():
            kept = kept_copy(root, version.tags.get("engine", "unknown"))
            rows.append(
                {"version": int(version.version), "name": kept.name if kept else None}
                | {"champion": champion is not None and version.version == champion.version}
                | {tag: version.tags.get(tag) for tag in ("dataset_version", "start", "decision", "reason", "restored")}
                | {"mlflow_run": version.run_id}
            )
    named = {row["name"] for row in rows}
    rows += [{"version": None, "name": kept.name, "champion": False} for kept in others if kept.name not in named]
    (print_json if as_json else print_table)(rows)


@app.command()
def rollback(
    to: Annotated[int | None, typer.Option(min=1, help="A version. By default the last champion.")] = None,
    reason: Annotated[str, typer.Option(help="Kept with that version.")] = "",
    workspace: Folder = paths.DEFAULT_WORKSPACE,
) -> None:
    """Make an earlier engine the champion again."""
    name = _name(workspace)
    from ..flows.tracking.registry import Registry

    old, new = (registry := Registry.existing(workspace.resolve(), name)).roll_back(to, reason)
    registry.serve_champion(workspace.resolve())
    print(f"The champion of {name} is now version {new.version}, in place of version {old.version}.")


@app.command()
def clean(
    workspace: Folder = paths.DEFAULT_WORKSPACE,
    remote: Annotated[bool, typer.Option("--remote", help="Old checkpoints and latents on the remote too.")] = False,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Remove old checkpoints, latents and caches. Episodes and engines stay."""
    from ..flows.hosts.cleaning import clean as remove_old
    from ..flows.hosts.opening import initialised
    from ..flows.workspace.workspace import Workspace

    with initialised(Workspace.open(workspace).root, None, None, (), {}) as ready:
        (print_json if as_json else print_table)(remove_old(ready, remote, dry_run))
