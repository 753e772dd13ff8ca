"""The Prefect flow: one task for each stage of DVC's graph, each followed into MLflow."""

import sys
import time
from pathlib import Path

from prefect import flow, task
from prefect.cache_policies import NO_CACHE

from ..episodes.dataset import Manifest
from ..episodes.errors import WanToFightError
from ..episodes.stored import tree_hash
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
    last = {
        (key if name == "evaluate" else f"{name}/{key}", 0): value for (key, _), value in sorted(metrics.read().items())
    }
    parent.log_points(last | {(f"seconds/{name}", 0): seconds})


@flow(name="wantofight")
def pipeline(folder: Path, until: str | None = None) -> str:
    """Bring the workspace up to date as far as the stage `until`, and return the id of the MLflow run."""
    workspace = Workspace.open(folder)
    root, params, names = workspace.root, workspace.params(), stages_until(workspace.root, until)
    game = Path(params.game.name).stem
    with pipeline_run(root, f"{game}-{params.profile}", {"game": game, "profile": params.profile}).open() as run:
        run.log_params(params.flat())
        for number, name in enumerate(names, start=1):
            print(
                f"[{number}/{len(names)}] {name}: {workspace.stage(name).get('desc', '')}", file=sys.stderr, flush=True
            )
            stage(workspace, name, run)
            if name == "code":
                run.tag("code_version", tree_hash(root / paths.CODE))
            elif name == "playback":
                run.tag("dataset_version", Manifest.read(root / paths.DATASET).version)
            elif name == "evaluate":
                run.log_file(root / paths.SCORES)
                run.log_file(root / paths.VIDEO)
    return run.id
