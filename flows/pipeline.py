"""The Prefect flow: one task for each stage of DVC's graph, each followed into MLflow."""

import sys
import time
from pathlib import Path

from prefect import flow, task
from prefect.cache_policies import NO_CACHE

from ..episodes.dataset import Manifest
from ..episodes.errors import WanToFightError
from ..episodes.stored import tree_hash
from ..evaluation.results import Results
from . import paths
from .metrics_file import MetricsFile
from .tracking import Run, pipeline_run
from .versioning import dvc, stages_until
from .workspace import Workspace


@task(task_run_name="{name}", cache_policy=NO_CACHE)
def stage(workspace: Workspace, name: str, parent: Run) -> None:
    # A stage that is up to date still has its metrics file, so every run in MLflow has all the curves.
    metrics = MetricsFile(workspace.work_folder(name))
    with parent.nested(name).open() as run:
        sections = workspace.stage_params(name)
        flat = workspace.params().flat()
        run.log_params({key: value for key, value in flat.items() if key in sections or key.split(".")[0] in sections})
        began = time.monotonic()
        succeeded = dvc(
            workspace.root, "repro", "--single-item", name, meanwhile=lambda: run.log_points(metrics.read())
        )
        run.log_points(metrics.read())
        if not succeeded:
            raise WanToFightError(f"Stage {name} failed; the cause is above. The next run carries on from there.")
        seconds = time.monotonic() - began
    # The scores reach the parent whole, from their own file.
    last = {(f"{name}/{key}", 0): value for (key, _), value in sorted(metrics.read().items()) if name != "evaluate"}
    parent.log_points(last | {(f"seconds/{name}", 0): seconds})


def start_run(workspace: Workspace, purpose: str | None = None) -> Run:
    params = workspace.params()
    tags = {"game": Path(params.game.name).stem, "profile": params.profile}
    return pipeline_run(workspace.root, "-".join(filter(None, [*tags.values(), purpose])), tags)


def run_stages(workspace: Workspace, names: list[str], run: Run) -> None:
    root = workspace.root
    for number, name in enumerate(names, start=1):
        print(f"[{number}/{len(names)}] {name}: {workspace.stage(name).get('desc', '')}", file=sys.stderr, flush=True)
        stage(workspace, name, run)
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
def pipeline(folder: Path, until: str | None = None) -> str:
    """Bring the workspace up to date as far as the stage `until`, and return the id of the MLflow run."""
    workspace = Workspace.open(folder)
    names = stages_until(workspace.root, *([until] if until else workspace.default_stages()))
    with start_run(workspace).open() as run:
        run.log_params(workspace.params().flat())
        run_stages(workspace, names, run)
    return run.id
