"""The Prefect flows of `evaluate` and `ablate`."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import product
from pathlib import Path

from prefect import flow, task
from prefect.cache_policies import NO_CACHE

from ..collectors.config import GameConfig
from ..episodes.errors import WanToFightError
from ..episodes.yaml_file import read_yaml, write_yaml
from ..evaluation.ablations import FULL, Ablations
from ..evaluation.stats.results import Results, check_comparable
from ..evaluation.subjects.videos import export_suite
from .data.versioning import stages_until
from .hosts.opening import initialised, require_training
from .pipeline import log_results, run_stages, start_run
from .stages.candidate import Candidate
from .stages.drawn_game import check_draws_game, game_of
from .stages.evaluating import Outsider, Scorecard, open_suites
from .stages.metrics_file import MetricsFile
from .stages.runner import run_stage
from .stages.start_engine import prepare_start
from .stages.variants import RETRAINED, borrow_stage, read_variants, recipe_of, results_folder, variant_workspace
from .tracking.runs import Run
from .workspace import paths
from .workspace.naming import run_name
from .workspace.params import assign
from .workspace.workspace import Workspace, params_for

_SHORT, _FULL = ("ground_truth",), ("ground_truth", "protocols", "sessions")
_DECIDE_TRUTH = ("game", "suite", "protocols", "sessions", "examples", "reader")
_IN_TORCH = "engine.backend=torch"
"""Nobody plays a variant, so it needs no graphs. All rows of the table are drawn by one backend."""


def in_flow(name: str, work: Callable[[], str]) -> str:
    """With no parameters, since Prefect would send a user's model to its server."""

    @flow(name=f"wantofight-{name}")
    def job() -> str:
        return work()

    return job()


@task(cache_policy=NO_CACHE)
def score(
    truth: Workspace, overrides: Sequence[str], candidate: Candidate | Outsider, short: bool, folder: Path, run: Run
) -> None:
    scorecard = Scorecard(truth.root, params_for(truth.root, None, None, overrides), candidate, full=not short)
    scorecard.save(folder)
    run.log_points({(f"seconds/score_{name}", 0): value for name, value in scorecard.seconds.items()})
    _log_scores(run, folder)


def _log_scores(run: Run, folder: Path) -> None:
    results = Results.of(folder)
    run.log_params(results.parameters)
    run.tag({"code_version": results.provenance.code_version})
    log_results(run, folder)


@task(task_run_name="{name}", cache_policy=NO_CACHE)
def retrain(variant: Workspace, name: str, first: Workspace, run: Run) -> None:
    """`first` is the first variant with this stage's recipe. A stage that has finished before resumes at its end."""
    if first == variant:
        run_stage(variant, name)
    else:
        borrow_stage(variant, name, first)
    points = MetricsFile(first.work_folder(name)).read()
    run.log_points({(f"{name}/{key}", step): value for (key, step), value in points.items()})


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


def _judging(short: bool) -> tuple[str, ...]:
    return _SHORT if short else (*_FULL, "reader")


def report_folder(root: Path, source: Path | Outsider, short: bool) -> Path:
    if isinstance(source, Outsider):
        return root / paths.MODEL_REPORTS / source.name
    return root / (paths.SHORT_REPORT if short else paths.FULL_REPORT)


def evaluate_once(
    workspace: Workspace, source: Path | Outsider, overrides: Sequence[str] = (), short: bool = False
) -> str:
    """Score an engine's folder or an outsider, and return the id of the MLflow run. `overrides` are not stored."""
    require_training(workspace)
    params = params_for(workspace.root, None, None, overrides)
    candidate = source if isinstance(source, Outsider) else Candidate.of(source, params.evaluation.teacher_steps)
    game, name = params.game, candidate.name
    if isinstance(candidate, Candidate):
        check_draws_game(workspace, candidate.bundle)
        game, name = game_of(workspace, candidate.bundle), f"{name}-evaluate"
    with with_ground_truth(workspace, overrides, game) as truth, start_run(workspace, name).open() as run:
        run_stages(truth, stages_until(truth.root, *_judging(short)), run)
        score(truth, overrides, candidate, short, report_folder(workspace.root, source, short), run)
    return run.id


def export_once(workspace: Workspace, folder: Path, overrides: Sequence[str], short: bool) -> str:
    params = params_for(workspace.root, None, None, overrides)
    with with_ground_truth(workspace, overrides, params.game) as truth, start_run(workspace, "export").open() as run:
        run_stages(truth, stages_until(truth.root, *(_SHORT if short else _FULL)), run)
        export_suite(*open_suites(truth.root, params, not short), folder)
    return run.id


def ablate_once(
    workspace: Workspace, seeds: int, given: Sequence[str] = (), overrides: Sequence[str] = (), short: bool = False
) -> str:
    """Train and score the workspace's model and each variant, and return the id of the MLflow run that groups them."""
    root, params = workspace.root, workspace.params()
    numbers, stem = range(params.seed, params.seed + seeds), run_name(params.flat())
    folders: dict[str, list[Path]] = defaultdict(list)
    variants, trained = (
        read_variants(workspace, given, numbers),
        {recipe_of(workspace, one): workspace for one in RETRAINED},
    )
    prepare_start(workspace)
    with (
        with_ground_truth(workspace, overrides, params.game) as truth,
        start_run(workspace, f"{stem}-ablations").open() as group,
    ):
        run_stages(workspace, stages_until(root, "engine", *(_judging(short) if truth is workspace else ())), group)
        if truth is not workspace:
            run_stages(truth, stages_until(truth.root, *_judging(short)), group)
        for seed, (name, settings) in product(numbers, variants.items()):
            print(f"Variant {name}, seed {seed}", file=sys.stderr, flush=True)
            with group.member(f"{stem}-{name}-{seed}", {"variant": name, "seed": str(seed)}).open() as run:
                if isinstance(settings, Path):
                    folder = results_folder(settings, FULL, seed)
                    check_comparable([Results.of(folders[FULL][-1]), Results.of(folder)])
                    _log_scores(run, folder)
                else:
                    variant = variant_workspace(workspace, f"{name}-{seed}", [*settings, f"seed={seed}", _IN_TORCH])
                    for stage in RETRAINED:
                        retrain(variant, stage, trained.setdefault(recipe_of(variant, stage), variant), run)
                    candidate = Candidate.of(variant.root, params.evaluation.teacher_steps)
                    student = replace(candidate, teacher="Ablations score the student alone.")
                    score(
                        truth, [*overrides, _IN_TORCH], student, short, folder := results_folder(root, name, seed), run
                    )
            folders[name].append(folder)
        table = Ablations.of(folders, numbers)
        table.save(root / paths.ABLATIONS)
        group.log_params(params.flat() | {"seeds": seeds})
        group.tag(table.provenance.model_dump())
        group.log_files(root / paths.ABLATIONS)
    return group.id
