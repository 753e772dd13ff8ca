"""Retraining: take in new data, train from the champion, register the engine, and promote it if it is better."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow.entities.model_registry import ModelVersion
from prefect import flow, task
from prefect.cache_policies import NO_CACHE

from ..collectors.rollouts.recording import recover
from ..episodes.dataset import Manifest
from ..episodes.errors import WanToFightError
from ..episodes.stored import remove, short_hash, tree_hash
from ..evaluation.promotion import Contest
from ..evaluation.scoring import ScorerFactory
from ..evaluation.suites.suite import Suite
from ..models.bundle import Bundle
from ..models.config import bundle_id
from ..models.weights import best_device
from .data.batches import gathered, publish
from .data.ledger import Ledger
from .data.remote import Remote
from .data.stale_batches import retire_stale
from .data.version_pin import open_to_new_data, release_fetched
from .data.versioning import stages_until
from .hosts.backup import Backup
from .hosts.dispatch import has_ended
from .hosts.supply import collect_hours, new_label
from .mending import Mending
from .pipeline import run_stages, start_run
from .stages.fingerprints import hosted_game
from .stages.start_engine import prepare_start
from .stages.warm_start import clear_warm_start, fits, save_warm_start
from .tracking.registry import CHAMPION, Registry
from .tracking.runs import Run, close_stale_runs
from .workspace import paths
from .workspace.naming import run_name, without_stage_1
from .workspace.params import Params
from .workspace.workspace import Workspace

_SCRATCH = "scratch"


@dataclass(frozen=True)
class Outcome:
    text: str
    version: int | None = None
    promoted: bool = False
    mlflow_run: str | None = None


def _inputs(workspace: Workspace, params: Params) -> str:
    """The game, and all the data and parameters that decide an engine and its promotion."""
    values = [workspace.stage_params(name) for name in stages_until(workspace.root, "engine")]
    retired = sorted(Ledger(workspace.root).retired())
    return short_hash(
        values, params.promotion, gathered(workspace.root, params), retired, hosted_game(workspace.root, params)
    )


def retrain_once(workspace: Workspace, hours: float, from_scratch: bool) -> Outcome:
    """Inside a flow, with the workspace's lock held."""
    (open_to_new_data if hours else release_fetched)(workspace)
    registry = Registry(workspace.root, workspace.params().operations.name)
    outcome = _retrain(workspace, registry, hours, from_scratch)
    clear_warm_start(workspace.root)
    registry.serve_champion(workspace.root)
    return outcome


def _retrain(workspace: Workspace, registry: Registry, hours: float, from_scratch: bool) -> Outcome:
    root, params, remote = workspace.root, workspace.params(), Remote.of(workspace.root)
    close_stale_runs(root, workspace.identity(), has_ended)
    registry.settle()
    recover(root)
    retire_stale(root, params)
    publish(root, remote)
    if hours:
        collect_hours(workspace, hours, new_label(), params.operations.role == "trainer")
    mending = Mending.begin(workspace, registry)
    prepare_start(workspace, trains_transformer=False)
    inputs = _inputs(workspace, params)
    for version in registry.versions():
        if version.tags.get("inputs") == inputs and (not from_scratch or version.tags.get("start") == _SCRATCH):
            _check_none_shut_out(root, params)
            return Outcome(
                f"Nothing to do: version {version.version} was trained on this data with these parameters, "
                f"and was {version.tags.get('decision')}."
            )
    backup = None if remote is None else Backup(workspace, params, remote)
    if backup:
        backup.restore()
    with start_run(workspace, f"{run_name(params.flat())}-retrain").open() as run:
        run.log_params(without_stage_1(params.flat()))
        early = stages_until(root, "latents", "identities")
        done = run_stages(workspace, early, run, params, backup)
        # Hosts may have added batches until the dataset was listed.
        listed = {entry.name for entry in Manifest.read(root / paths.DATASET).batches}
        inputs = _inputs(workspace, params) if listed.issuperset(gathered(root, params)) else inputs
        start = choose_start(workspace, params, registry, None if from_scratch else registry.find(CHAMPION))
        run.tag({"start": start})
        if start == _SCRATCH:
            run.log_params(params.flat())
        needed = stages_until(root, "validation", "reader", *workspace.default_stages())
        run_stages(workspace, [name for name in needed if name not in early], run, params, backup, done)
        return promote(workspace, params, registry, run, mending, {"inputs": inputs, "start": start})


def _check_none_shut_out(root: Path, params: Params) -> None:
    """A schedule would otherwise report each night that there is nothing to do."""
    unpinned = params.model_copy(update={"dataset": params.dataset.model_copy(update={"version": None})})
    if waiting := set(gathered(root, unpinned)) - set(gathered(root, params)):
        raise WanToFightError(
            f"dataset.version shuts out {len(waiting)} batches, and its own engine is trained already. "
            "Take them in with `wantofight init --set dataset.version=null`."
        )


@task(cache_policy=NO_CACHE)
def choose_start(workspace: Workspace, params: Params, registry: Registry, champion: ModelVersion | None) -> str:
    """Put the champion's teacher where stage 1 reads it, if it fits. Says what training starts from."""
    folder = workspace.root / paths.WARM_START
    with TemporaryDirectory(prefix=".champion-", dir=workspace.root / paths.WORK) as scratch:
        theirs = None if champion is None else registry.download(champion, paths.WARM_START, Path(scratch))
        remove(folder)
        if champion is None or theirs is None or not fits(workspace.root, params, theirs):
            folder.mkdir()
            return _SCRATCH
        theirs.rename(folder)
        return f"version {champion.version}"


@task(cache_policy=NO_CACHE)
def promote(
    workspace: Workspace, params: Params, registry: Registry, run: Run, mending: Mending, tags: dict[str, str]
) -> Outcome:
    root, champion = workspace.root, registry.find(CHAMPION)
    with TemporaryDirectory(prefix=".champion-", dir=root / paths.WORK) as name:
        scratch, candidate = Path(name), Bundle.open(root / paths.ENGINE)
        numbers = [str(champion.version), *champion.tags.get("holders", "").split()] if champion else []
        rivals = {
            int(number): Bundle.open(registry.download(version, paths.ENGINE, scratch / number))
            for number in numbers
            if (version := registry.find(number)) is not None
        }
        contest = Contest(
            Suite(root / paths.VALIDATION),
            ScorerFactory(best_device(), root / paths.WORK).reading(root / paths.READER),
            params.engine.backend,
            params.evaluation.speed_frames,
            root / paths.SCORED / tree_hash(root / paths.CODE / "evaluate"),
            mending.scores,
        )
        decision = contest.judge(candidate, rivals, params.promotion)
        tags |= mending.keep(run, scratch)
        save_warm_start(root, params, scratch / paths.WARM_START)
        run.log_folder(scratch / paths.WARM_START, paths.WARM_START.name)
    verdict = {"decision": "promoted" if decision.promoted else "refused", "reason": decision.reason}
    run.tag(verdict)
    run.log_points({(f"over_champion/{name}", 0): change.value for name, change in decision.changes.items()})
    tags |= verdict | {"dataset_version": candidate.header.dataset_version, "engine": bundle_id(root / paths.ENGINE)}
    tags["holders"] = " ".join(map(str, decision.holders))
    if champion is not None:
        tags["replaced" if decision.promoted else "lost_to"] = str(champion.version)
    version = registry.register(run.log_folder(root / paths.ENGINE, paths.ENGINE.name), run.id, tags)
    run.rename(f"{run.name}-v{version.version}")
    text = f"Version {version.version}, trained from {tags['start']}, was {tags['decision']}: {decision.reason}"
    return Outcome(text, int(version.version), decision.promoted, run.id)


@flow(name="wantofight-retrain-here")
def retraining(folder: Path, hours: float = 0, from_scratch: bool = False) -> Outcome:
    return retrain_once(Workspace.open(folder), hours, from_scratch)
