"""The Prefect flow: one task for each stage of DVC's graph, each followed into MLflow."""

import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from mlflow.exceptions import MlflowException
from prefect import flow, task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State

from ..episodes.dataset import Manifest
from ..episodes.errors import WanToFightError
from ..episodes.stored import tree_hash
from ..evaluation.stats.results import Results
from .data.batches import publish
from .data.hosted_game import report_game
from .data.pinned import Pinned
from .data.remote import Remote
from .data.reproducing import reproduce
from .data.versioning import mend_lock, stage_needs, stages_until, status
from .hosts.backup import Backup
from .hosts.dispatch import has_ended, stop_if_suspended
from .hosts.supply import collect_hours, new_label, supply
from .stages.metrics_file import MetricsFile
from .stages.start_engine import prepare_start
from .stages.warm_start import fits
from .tracking.announcing import announce, announce_dataset
from .tracking.runs import Run, close_stale_runs, pipeline_run
from .workspace import paths
from .workspace.naming import run_name
from .workspace.params import Params
from .workspace.workspace import Workspace


@task(task_run_name="{name}", cache_policy=NO_CACHE)
def stage(workspace: Workspace, name: str, parent: Run, remote: Remote | None, backup: Backup | None) -> None:
    root, folder = workspace.root, workspace.work_folder(name)
    # A stage that is up to date still has its metrics file, so every run in MLflow has all the curves.
    metrics = MetricsFile(folder)
    with parent.nested(name).open() as run:
        sections = workspace.stage_params(name)
        flat = workspace.params().flat()
        if name != "bidirectional" or not fits(root, workspace.params(), root / paths.WARM_START):
            run.log_params({key: flat[key] for key in flat if key in sections or key.split(".")[0] in sections})

        def log_curves() -> None:
            run.log_points(points := metrics.read())
            # The scores reach the parent whole, from their own file.
            if name != "evaluate":
                parent.log_points({(f"{name}/{key}", step): value for (key, step), value in points.items()})

        def meanwhile() -> None:
            stop_if_suspended()
            # Training goes on while a server is away. What it missed is sent later.
            with suppress(MlflowException):
                log_curves()
            with suppress(WanToFightError, OSError):
                if backup:
                    backup.meanwhile(folder)

        began, failure = time.monotonic(), root / paths.FAILURE
        if stale := bool(status(root, [name])):
            supply(workspace, name, remote)
            if backup:
                backup.before(name)
            failure.unlink(missing_ok=True)
            if code := reproduce(root, name, meanwhile):
                meanwhile()
                cause = f"Signal {-code} ended it." if code < 0 else "The cause is above."
                cause = (failure.exists() and failure.read_text("utf-8")) or cause
                raise WanToFightError(f"Stage {name} failed. {cause} The next run carries on from there.")
            mend_lock(root)
        seconds = time.monotonic() - began
        log_curves()
        if name == "playback" and remote:
            if workspace.params().operations.role != "trainer":
                report_game(root, workspace.params())
            publish(root, remote)
        if backup:
            backup.after(name, folder, stale)
    parent.log_points({(f"seconds/{name}", 0): seconds})


def start_run(workspace: Workspace, name: str) -> Run:
    close_stale_runs(workspace.root, workspace.identity(), has_ended)
    params = workspace.params()
    tags = {"game": Path(params.game.name).stem, "profile": params.profile}
    announce(run := pipeline_run(workspace.root, name, tags, workspace.identity()), workspace.root)
    return run


def run_stages(
    workspace: Workspace,
    names: list[str],
    run: Run,
    params: Params | None = None,
    backup: Backup | None = None,
    earlier: Mapping[str, State[Any]] | None = None,
) -> dict[str, State[Any]]:
    """`params` are those that the run began with. Gives the tasks, from which later ones draw their edges."""
    root, remote, params = workspace.root, Remote.of(workspace.root), params or workspace.params()
    needs, done = stage_needs(root), dict(earlier or {})
    for number, name in enumerate(names, start=1):
        print(f"[{number}/{len(names)}] {name}: {workspace.stage(name).get('desc', '')}", file=sys.stderr, flush=True)
        inputs = [done[other] for other in needs[name] if other in done]
        done[name] = stage(workspace, name, run, remote, backup, wait_for=inputs, return_state=True)
        done[name].result()
        # `deploy` may change the schedule meanwhile.
        if workspace.params().model_copy(update={"operations": params.operations}) != params:
            raise WanToFightError("params.yaml changed during the run. Run again to use the new values.")
        if name == "code":
            run.tag({"code_version": tree_hash(root / paths.CODE)})
        elif name == "playback":
            run.log_dataset(Path(params.game.name).stem, version := Manifest.read(root / paths.DATASET).version)
            announce_dataset(version)
        elif name == "pin":
            run.tag({"codec_dataset_version": Pinned.read(root / paths.PINNED).manifest.version})
        elif name == "evaluate":
            log_results(run, root / paths.REPORT)
    return done


def log_results(run: Run, folder: Path) -> None:
    results = Results.of(folder)
    # The run has the code's version already, which moves on even when these results need not.
    run.tag(results.provenance.model_dump(exclude={"code_version"}))
    run.log_dataset(results.provenance.game, results.provenance.dataset_version)
    run.log_points(results.points())
    run.log_files(folder)


@flow(name="wantofight")
def pipeline(folder: Path, until: str | None = None, hours: float = 0) -> str:
    """Bring the workspace up to date as far as the stage `until`, and return the id of the MLflow run.

    `hours` of play are then added to the dataset.
    """
    workspace = Workspace.open(folder)
    names, params = (
        stages_until(workspace.root, *([until] if until else workspace.default_stages())),
        workspace.params(),
    )
    if {"identities", "codec"} & set(names):
        prepare_start(workspace, "bidirectional" in names)
    with start_run(workspace, run_name(params.flat())).open() as run:
        run.log_params(params.flat())
        done = run_stages(workspace, names, run, params)
        if hours:
            collect_hours(workspace, hours, new_label(), params.operations.role == "trainer")
            run_stages(workspace, ["playback"], run, params, earlier=done)
    return run.id
