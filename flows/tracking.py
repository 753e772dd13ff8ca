"""MLflow runs: one for the pipeline, with one nested run for each stage."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Metric, Param

from .environment import local_tracking_uri, tracking_uri

EXPERIMENT = "wantofight"


class Run:
    def __init__(self, client: MlflowClient, experiment: str, name: str, tags: dict[str, str]) -> None:
        self._client, self._experiment = client, experiment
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
        return Run(self._client, self._experiment, name, {"mlflow.parentRunId": self.id})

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

    def log_file(self, path: Path) -> None:
        self._client.log_artifact(self.id, str(path))

    def tag(self, name: str, value: str) -> None:
        self._client.set_tag(self.id, name, value)


def pipeline_run(root: Path, name: str, tags: dict[str, str]) -> Run:
    client = MlflowClient(tracking_uri(root))
    if (experiment := client.get_experiment_by_name(EXPERIMENT)) is not None:
        return Run(client, experiment.experiment_id, name, tags)
    local = tracking_uri(root) == local_tracking_uri(root)
    return Run(
        client, client.create_experiment(EXPERIMENT, (root / "mlartifacts").as_uri() if local else None), name, tags
    )
