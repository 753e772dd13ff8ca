"""The Prefect flow: one task for each stage of DVC's graph, each followed into MLflow."""

import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

from mlflow.exceptions import MlflowException
from prefect import flow, task
from prefect.cache_policies import NO_CACHE

from ..episodes.dataset import Manifest
from ..episodes.errors import WanToFightError
from ..episodes.stored import short_hash, tree_hash
from ..evaluation.results import Results
from . import paths
from .hosts.supply import collect_hours, new_label, supply
from .metrics_file import MetricsFile
from .params import Params
from .sharing.batches import publish, report_game
from .sharing.handover import Handover
from .sharing.remote import Remote
from .tracking import Run, pipeline_run
from .versioning import dvc, mend_lock, stages_until, status
from .workspace import Workspace


@task(task_run_name="{name}", cache_policy=NO_CACHE)
def stage(workspace: Workspace, name: str, parent: Run, remote: Remote | None, handover: Handover | None) -> None:
    root, folder = workspace.root, workspace.work_folder(name)
    # A stage that is up to date still has its metrics file, so every run in MLflow has all the curves.
    metrics = MetricsFile(folder)
    with parent.nested(name).open() as run:
        sections = workspace.stage_params(name)
        flat = workspace.params().flat()
        run.log_params({key: value for key, value in flat.items() if key in sections or key.split(".")[0] in sections})

        def meanwhile() -> None:
            # Training goes on while a server is away. What it missed is sent later.
            with suppress(MlflowException):
                run.log_points(metrics.read())
            with suppress(WanToFightError, OSError):
                if handover:
                    handover.meanwhile(folder)

        began, failure = time.monotonic(), root / paths.FAILURE
        if stale := bool(status(root, [name])):
            supply(workspace, name, remote)
            if handover:
                handover.before(name)
            failure.unlink(missing_ok=True)
            if not dvc(root, "repro", "--single-item", name, meanwhile=meanwhile):
                meanwhile()
                cause = failure.exists() and failure.read_text("utf-8")
                raise WanToFightError(
                    f"Stage {name} failed. {cause or 'The cause is above.'} The next run carries on from there."
                )
            mend_lock(root)
        seconds = time.monotonic() - began
        run.log_points(metrics.read())
        if name == "playback" and remote:
            if workspace.params().operations.role != "trainer":
                report_game(root, workspace.params())
            publish(root, remote)
        if handover:
            handover.after(name, folder, stale)
    # The scores reach the parent whole, from their own file.
    last = {(f"{name}/{key}", 0): value for (key, _), value in sorted(metrics.read().items()) if name != "evaluate"}
    parent.log_points(last | {(f"seconds/{name}", 0): seconds})


def start_run(workspace: Workspace, purpose: str | None = None, owner: str | None = None) -> Run:
    """`owner` is whatever has one run at a time. By default that is the workspace."""
    params, owner = workspace.params(), owner or short_hash(socket.gethostname(), str(workspace.root))
    tags = {"game": Path(params.game.name).stem, "profile": params.profile}
    return pipeline_run(workspace.root, "-".join(filter(None, [*tags.values(), purpose])), tags, owner)


def run_stages(
    workspace: Workspace, names: list[str], run: Run, params: Params | None = None, handover: Handover | None = None
) -> None:
    """`params` are those that the run began with."""
    root, remote, params = workspace.root, Remote.of(workspace.root), params or workspace.params()
    for number, name in enumerate(names, start=1):
        print(f"[{number}/{len(names)}] {name}: {workspace.stage(name).get('desc', '')}", file=sys.stderr, flush=True)
        stage(workspace, name, run, remote, handover)
        # `deploy` may change the schedule meanwhile.
        if workspace.params().model_copy(update={"operations": params.operations}) != params:
            raise WanToFightError("params.yaml changed during the run. Run again to use the new values.")
        if name == "code":
            run.tag({"code_version": tree_hash(root / paths.CODE)})
        elif name == "playback":
            run.tag({"dataset_version": Manifest.read(root / paths.DATASET).version})
        elif name == "evaluate":
            log_results(run, root / paths.REPORT)


def log_results(run: Run, folder: Path) -> None:
    results = Results.of(folder)
    # The run has the code's version already, which moves on even when these results need not.
    run.tag(results.provenance.model_dump(exclude={"code_version"}))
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
    with start_run(workspace).open() as run:
        run.log_params(params.flat())
        run_stages(workspace, names, run, params)
        if hours:
            collect_hours(workspace, hours, new_label(), params.operations.role == "trainer")
            run_stages(workspace, ["playback"], run, params)
    return run.id
