"""The Prefect flows of `evaluate` and `ablate`."""

import sys
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from prefect import flow, task
from prefect.cache_policies import NO_CACHE

from ..evaluation.ablations import FULL, VARIANTS, Ablations
from . import paths
from .entrant import Entrant
from .metrics_file import MetricsFile
from .pipeline import log_results, run_stages, start_run
from .scorecard import Scorecard
from .stages.runner import run_stage
from .tracking import Run
from .variants import RETRAINED, variant_workspace
from .versioning import stages_until
from .workspace import Workspace

_GROUND_TRUTH = ("ground_truth", "protocols", "sessions", "reader")


@task(cache_policy=NO_CACHE)
def score(workspace: Workspace, entrant: Entrant, folder: Path, run: Run) -> None:
    began = time.monotonic()
    scorecard = Scorecard(workspace.root, workspace.params(), entrant)
    seconds = {"short_suite": time.monotonic() - began} | scorecard.add_protocols()
    results = scorecard.save(folder)
    seconds["report"] = time.monotonic() - began - sum(seconds.values())
    run.log_params(results.parameters)
    run.log_points({(f"seconds/score_{name}", 0): value for name, value in seconds.items()})
    run.tag({"code_version": results.provenance.code_version})
    log_results(run, folder)


@task(task_run_name="{name}", cache_policy=NO_CACHE)
def retrain(variant: Workspace, name: str, parent: Run) -> None:
    """A stage that has finished before starts from its last checkpoint, and so takes seconds."""
    with parent.nested(name).open() as run:
        run_stage(variant, name)
        run.log_points(MetricsFile(variant.work_folder(name)).read())


@flow(name="wantofight-evaluate")
def evaluation(folder: Path, source: Path) -> str:
    """Score the engine in `source` on the workspace's ground truth, and return the id of the MLflow run."""
    workspace = Workspace.open(folder)
    entrant = Entrant.of(source, workspace.params().evaluation.teacher_steps)
    with start_run(workspace, "evaluate").open() as run:
        run_stages(workspace, stages_until(workspace.root, *_GROUND_TRUTH), run)
        score(workspace, entrant, workspace.root / paths.FULL_REPORT, run)
    return run.id


@flow(name="wantofight-ablate")
def ablation(folder: Path, seeds: int = 1) -> str:
    """Train and score the workspace's model and each variant of it, and return the id of the table's MLflow run."""
    workspace = Workspace.open(folder)
    root, params = workspace.root, workspace.params()
    others = {name: own for name, own in VARIANTS.items() if not own.items() <= params.flat().items()}
    numbers, folders = range(params.seed, params.seed + seeds), defaultdict(list)
    with start_run(workspace, "ablations").open() as summary:
        run_stages(workspace, stages_until(root, "engine", *_GROUND_TRUTH), summary)
        for seed in numbers:
            for name, changes in {FULL: {}, **others}.items():
                print(f"Variant {name}, seed {seed}", file=sys.stderr, flush=True)
                folders[name].append(root / paths.ABLATIONS / f"{name}-{seed}")
                with start_run(workspace, f"{name}-{seed}").open() as run:
                    trained = workspace
                    if changes or seed != params.seed:
                        trained = variant_workspace(workspace, f"{name}-{seed}", {**changes, "seed": seed})
                        for stage in RETRAINED:
                            retrain(trained, stage, run)
                    entrant = Entrant.of(trained.root, params.evaluation.teacher_steps)
                    score(
                        workspace,
                        replace(entrant, teacher="Ablations score the student alone."),
                        folders[name][-1],
                        run,
                    )
        table = Ablations.of(folders, numbers)
        table.save(root / paths.ABLATIONS)
        summary.log_params(params.flat() | {"seeds": seeds})
        summary.tag(table.provenance.model_dump())
        summary.log_files(root / paths.ABLATIONS)
    return summary.id
