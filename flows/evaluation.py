"""The Prefect flows of `evaluate` and `ablate`."""

import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from prefect import flow, task
from prefect.cache_policies import NO_CACHE

from ..collectors.config import GameConfig
from ..episodes.errors import WanToFightError
from ..episodes.yaml_file import read_yaml, write_yaml
from ..evaluation.ablations import FULL, VARIANTS, Ablations
from .data.versioning import stages_until
from .hosts.opening import initialised, require_training
from .pipeline import log_results, run_stages, start_run
from .stages.candidate import Candidate, check_draws_game, game_of
from .stages.evaluating import Scorecard
from .stages.metrics_file import MetricsFile
from .stages.runner import run_stage
from .stages.variants import RETRAINED, variant_workspace
from .stages.warm_start import clear_warm_start
from .tracking.runs import Run
from .workspace import paths
from .workspace.naming import run_name
from .workspace.params import assign
from .workspace.workspace import Workspace, params_for

_GROUND_TRUTH = ("ground_truth", "protocols", "sessions", "reader")
_DECIDE_TRUTH = ("game", "suite", "protocols", "sessions", "examples", "reader")
_IN_TORCH = {"engine.backend": "torch"}
"""Nobody plays a variant, so it needs no graphs. All rows of the table are drawn by one backend."""


@task(cache_policy=NO_CACHE)
def score(workspace: Workspace, overrides: Sequence[str], candidate: Candidate, folder: Path, run: Run) -> None:
    scorecard = Scorecard(workspace.root, params_for(workspace.root, None, None, overrides), candidate, full=True)
    results = scorecard.save(folder)
    run.log_params(results.parameters)
    run.log_points({(f"seconds/score_{name}", 0): value for name, value in scorecard.seconds.items()})
    run.tag({"code_version": results.provenance.code_version})
    log_results(run, folder)


@task(task_run_name="{name}", cache_policy=NO_CACHE)
def retrain(variant: Workspace, name: str, parent: Run) -> None:
    """A stage that has finished before starts from its last checkpoint, and so takes seconds."""
    with parent.nested(name).open() as run:
        run_stage(variant, name)
        run.log_points(MetricsFile(variant.work_folder(name)).read())


@contextmanager
def with_ground_truth(workspace: Workspace, overrides: Sequence[str], game: GameConfig) -> Iterator[Workspace]:
    """The workspace whose ground truth is as asked. Any other than its own lies apart, so that `run` stays as it is."""
    own, asked = workspace.params(), params_for(workspace.root, None, None, overrides).model_copy(update={"game": game})
    if all(getattr(own, section) == getattr(asked, section) for section in _DECIDE_TRUTH):
        yield workspace
        return
    if own.operations.role == "trainer":
        raise WanToFightError(
            "A trainer has ground truth only at the size, stage and suite of its params.yaml. Score this engine with "
            "`evaluate --engine` on a machine that has the game."
        )
    document = read_yaml(workspace.root / paths.PARAMS)
    document.update(asked.model_dump(mode="json", include=set(_DECIDE_TRUTH)))
    assign(document, "transformer.patch", [1, 1])
    root = workspace.root / paths.WORK / f"at-{game.size[0]}x{game.size[1]}-{game.stage}"
    write_yaml(root / paths.PARAMS, document)
    with initialised(root, None, None, (), {}) as apart:
        yield apart


def evaluate_once(workspace: Workspace, source: Path, overrides: Sequence[str] = ()) -> str:
    """Score the engine in `source`, and return the id of the MLflow run. `overrides` are not stored."""
    candidate = Candidate.of(source, params_for(workspace.root, None, None, overrides).evaluation.teacher_steps)
    require_training(workspace)
    check_draws_game(workspace, candidate.bundle)
    with (
        with_ground_truth(workspace, overrides, game_of(workspace, candidate.bundle)) as truth,
        start_run(workspace, f"{candidate.name}-evaluate").open() as run,
    ):
        run_stages(truth, stages_until(truth.root, *_GROUND_TRUTH), run)
        score(truth, overrides, candidate, workspace.root / paths.FULL_REPORT, run)
    return run.id


def ablate_once(workspace: Workspace, seeds: int, overrides: Sequence[str] = ()) -> str:
    """Train and score the workspace's model and each variant of it, and return the id of the table's MLflow run."""
    clear_warm_start(workspace.root)
    root, params = workspace.root, workspace.params()
    others = {name: changes for name, changes in VARIANTS.items() if not changes.items() <= params.flat().items()}
    numbers, folders = range(params.seed, params.seed + seeds), defaultdict(list)
    stem = run_name(params.flat())
    with (
        with_ground_truth(workspace, overrides, params.game) as truth,
        start_run(workspace, f"{stem}-ablations").open() as summary,
    ):
        run_stages(workspace, stages_until(root, "engine", *(_GROUND_TRUTH if truth is workspace else ())), summary)
        if truth is not workspace:
            run_stages(truth, stages_until(truth.root, *_GROUND_TRUTH), summary)
        for seed in numbers:
            for name, changes in {FULL: {}, **others}.items():
                print(f"Variant {name}, seed {seed}", file=sys.stderr, flush=True)
                folders[name].append(root / paths.ABLATIONS / f"{name}-{seed}")
                with start_run(workspace, f"{stem}-{name}-{seed}", first=False).open() as run:
                    trained = workspace
                    if changes or seed != params.seed:
                        trained = variant_workspace(workspace, f"{name}-{seed}", {**changes, "seed": seed, **_IN_TORCH})
                        for stage in RETRAINED:
                            retrain(trained, stage, run)
                    candidate = Candidate.of(trained.root, params.evaluation.teacher_steps)
                    score(
                        truth,
                        [*overrides, "engine.backend=torch"],
                        replace(candidate, teacher="Ablations score the student alone."),
                        folders[name][-1],
                        run,
                    )
        table = Ablations.of(folders, numbers)
        table.save(root / paths.ABLATIONS)
        summary.log_params(params.flat() | {"seeds": seeds})
        summary.tag(table.provenance.model_dump())
        summary.log_files(root / paths.ABLATIONS)
    return summary.id


@flow(name="wantofight-evaluate")
def evaluation(folder: Path, source: Path, overrides: Sequence[str] = ()) -> str:
    return evaluate_once(Workspace.open(folder), source, overrides)


@flow(name="wantofight-ablate")
def ablation(folder: Path, seeds: int = 1, overrides: Sequence[str] = ()) -> str:
    return ablate_once(Workspace.open(folder), seeds, overrides)
