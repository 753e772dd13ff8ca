"""MLflow runs: one for the pipeline, with one nested run for each stage."""

import json
import shlex
import sqlite3
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, InputTag, LifecycleStage, Metric, Param, RunTag

from ...episodes.errors import WanToFightError
from ..workspace.environment import local_tracking_uri, tracking_uri

EXPERIMENT = "wantofight"
_OWNER = "owner"
_SEARCHED_RUNS, _LISTED_RUNS = 50_000, 8
_HEADLINES = ("swap_test", "attack_swap_test", "display/hits_land", "late/whole_and_obeying", "psnr")
_ARTIFACTS = "mlartifacts"
_NAME_COLUMN, _NAME_PIXELS = "attributes.`Run Name`", 440
_PLACES = {
    "runs": ("artifact_uri",),
    "model_versions": ("source", "storage_location"),
    "experiments": ("artifact_location",),
}
"""The columns of MLflow's tables that hold full paths."""


class Run:
    def __init__(self, client: MlflowClient, experiment: str, name: str, tags: dict[str, str]) -> None:
        self._client, self._experiment, self._owner = client, experiment, tags[_OWNER]
        self.name = name
        self.id: str = client.create_run(experiment, tags=tags, run_name=name).info.run_id
        self._sent: dict[tuple[str, int], float] = {}

    @contextmanager
    def open(self) -> Iterator["Run"]:
        status = "KILLED"
        try:
            yield self
            status = "FINISHED"
        except Exception:
            status = "FAILED"
            raise
        finally:
            self._client.set_terminated(self.id, status)

    def nested(self, name: str) -> "Run":
        return self.member(f"{self.name}/{name}", {"stage": name})

    def member(self, name: str, tags: dict[str, str]) -> "Run":
        return Run(self._client, self._experiment, name, {"mlflow.parentRunId": self.id, _OWNER: self._owner, **tags})

    def rename(self, name: str) -> None:
        self.name = name
        self._client.update_run(self.id, name=name)

    @property
    def page(self) -> str:
        """What follows the server's address in the link to this run."""
        return f"#/experiments/{self._experiment}/runs/{self.id}"

    def log_dataset(self, game: str, version: str) -> None:
        dataset = Dataset(game, version, "local", json.dumps({"uri": "data/batches"}))
        self._client.log_inputs(self.id, [DatasetInput(dataset, [InputTag("mlflow.data.context", "training")])])
        self.tag({"dataset_version": version})

    def log_params(self, values: Mapping[str, Any]) -> None:
        self._client.log_batch(self.id, params=[Param(name, str(value)) for name, value in values.items()])

    def log_points(self, points: Mapping[tuple[str, int], float]) -> None:
        """Values by name and step. Those already sent are left out."""
        now = round(time.time() * 1000)
        new = [
            Metric(name, value, now, step)
            for (name, step), value in points.items()
            if self._sent.get((name, step)) != value
        ]
        if new:
            self._client.log_batch(self.id, metrics=new)
        self._sent |= points

    def log_files(self, folder: Path) -> None:
        """Those that lie in `folder` itself."""
        for path in filter(Path.is_file, folder.glob("[!.]*")):
            self._client.log_artifact(self.id, str(path))

    def log_folder(self, folder: Path, name: str) -> str:
        """Gives its address."""
        self._client.log_artifacts(self.id, str(folder), name)
        return f"{self._client.get_run(self.id).info.artifact_uri}/{name}"

    def tag(self, tags: Mapping[str, str]) -> None:
        self._client.log_batch(self.id, tags=[RunTag(name, value) for name, value in tags.items()])


def has_store(root: Path) -> bool:
    """Asking MLflow would make one."""
    return tracking_uri(root) != local_tracking_uri(root) or (root / "mlflow.db").is_file()


def open_client(root: Path) -> MlflowClient:
    client = MlflowClient(tracking_uri(root), tracking_uri(root))
    if tracking_uri(root) == local_tracking_uri(root) and (experiment := client.get_experiment_by_name(EXPERIMENT)):
        _follow_move(root, experiment.artifact_location)
    return client


def _follow_move(root: Path, old: str) -> None:
    """MLflow has no call that changes where files lie, so a moved or copied workspace's are changed in its tables."""
    if old == (new := (root / _ARTIFACTS).as_uri()) or not (old.startswith("file:") and old.endswith(_ARTIFACTS)):
        return
    with closing(sqlite3.connect(root / "mlflow.db", timeout=60)) as database, database:
        for table, columns in _PLACES.items():
            for column in columns:
                database.execute(
                    f"update {table} set {column} = :new || substr({column}, length(:old) + 1) "
                    f"where instr({column}, :old) = 1",
                    {"old": old, "new": new},
                )


def experiment_id(root: Path) -> str:
    """Makes the experiment if there is none, or if it was deleted."""
    client = open_client(root)
    if (experiment := client.get_experiment_by_name(EXPERIMENT)) is not None:
        if experiment.lifecycle_stage == LifecycleStage.ACTIVE:
            return str(experiment.experiment_id)
        _free_name(client, experiment.experiment_id)
    local = tracking_uri(root) == local_tracking_uri(root)
    return str(client.create_experiment(EXPERIMENT, (root / _ARTIFACTS).as_uri() if local else None))


def _free_name(client: MlflowClient, deleted: str) -> None:
    """A deleted experiment keeps its name, and MLflow renames only one that is active."""
    client.restore_experiment(deleted)
    client.rename_experiment(deleted, f"{EXPERIMENT}-deleted-{deleted}")
    client.delete_experiment(deleted)
    print(
        f"MLflow's experiment {EXPERIMENT} was deleted, so a new one begins. To bring the old runs back, run: "
        f"MLFLOW_TRACKING_URI={shlex.quote(client.tracking_uri)} mlflow experiments restore --experiment-id {deleted}",
        file=sys.stderr,
    )


def headlines_page(root: Path) -> str:
    """Saves a view of the runs with their headline scores, and gives what follows the server's address in its link."""
    experiment, columns = experiment_id(root), [f"metrics.`student/{name}`" for name in _HEADLINES]
    # Names differ at their ends, which MLflow's own width cuts off.
    wide = {"columnOrder": [_NAME_COLUMN], "columnWidths": {_NAME_COLUMN: _NAME_PIXELS}}
    view = json.dumps({"selectedColumns": ["attributes.`Dataset`", *columns], **wide})
    open_client(root).set_experiment_tag(experiment, "mlflow.sharedViewState.headlines", view)
    # Without the second, MLflow opens on its pages about language models.
    return f"#/experiments/{experiment}/runs?viewStateShareKey=headlines&workflowType=machine_learning"


def close_stale_runs(root: Path, owner: str, has_ended: Callable[[str], bool]) -> None:
    """`owner` holds its workspace's lock, so its runs that are still open were killed.

    Another's may be live, and count as killed only if the Prefect run that began them `has_ended`.
    """
    client = open_client(root)
    running = {
        run.info.run_id: run.data.tags for run in client.search_runs([experiment_id(root)], "status = 'RUNNING'")
    }
    killed = {
        run
        for run, tags in running.items()
        if tags.get(_OWNER) == owner or ("prefect_run" in tags and has_ended(tags["prefect_run"]))
    }
    for run, tags in running.items():
        if run in killed or tags.get("mlflow.parentRunId") in killed:
            client.set_terminated(run, "KILLED")


def pipeline_run(root: Path, name: str, tags: dict[str, str], owner: str) -> Run:
    return Run(open_client(root), experiment_id(root), name, tags | {_OWNER: owner})


def download_files(root: Path, run: str, names: Sequence[str], folder: Path) -> None:
    """From the scored run whose id begins with `run`, or the latest of that name."""
    if not has_store(root):
        raise WanToFightError(f"{run!r} is no folder of results, and {root} has no MLflow runs. Pass --workspace.")
    client = open_client(root)
    ids = [experiment_id(root)]
    scored = [run.info for run in client.search_runs(ids, "metrics.`student/psnr` >= 0", max_results=_SEARCHED_RUNS)]
    found = [info for info in scored if info.run_name == run][:1] or [
        info for info in scored if info.run_id.startswith(run)
    ]
    if len(found) != 1:
        listed = ", ".join(f"{info.run_id[:8]} ({info.run_name})" for info in (found or scored)[:_LISTED_RUNS])
        raise WanToFightError(f"{len(found)} scored runs match {run!r}. Choose from: {listed or 'none yet'}.")
    if not {file.path for file in client.list_artifacts(found[0].run_id)}.issuperset(names):
        raise WanToFightError(f"Run {run} kept no score for each sequence. Score its engine again to compare it.")
    for name in names:
        client.download_artifacts(found[0].run_id, name, str(folder))
