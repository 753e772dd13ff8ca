"""Engines in MLflow's model registry, and the alias `champion`."""

import re
from datetime import UTC, datetime
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from ..episodes.errors import WanToFightError
from . import paths
from .environment import local_tracking_uri, tracking_uri

CHAMPION = "champion"
_ADDRESS = re.compile(r"models:/([^/@]+)(?:@(\w+)|/(\d+))")
_ABSENT = ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE")


class Registry:
    """A version's tags hold its `inputs`, its `start`, the `decision` with its `reason`, and whom it `replaced`."""

    def __init__(self, root: Path, name: str) -> None:
        self.name, self._client = name, MlflowClient(tracking_uri(root), tracking_uri(root))

    @classmethod
    def existing(cls, root: Path, name: str) -> "Registry":
        """Makes no database where there is none."""
        if tracking_uri(root) == local_tracking_uri(root) and not (root / "mlflow.db").is_file():
            raise WanToFightError(f"{root} has no MLflow registry. Set MLFLOW_TRACKING_URI, or pass --workspace.")
        return cls(root, name)

    def versions(self) -> list[ModelVersion]:
        """Oldest first."""
        found = self._client.search_model_versions(f"name = '{self.name}'")
        return sorted(found, key=lambda version: int(version.version))

    def find(self, alias: str) -> ModelVersion | None:
        """`alias` may be a version's number."""
        try:
            if alias.isdecimal():
                return self._client.get_model_version(self.name, alias)
            return self._client.get_model_version_by_alias(self.name, alias)
        except MlflowException as error:
            if error.error_code in _ABSENT:
                return None
            raise

    def download(self, version: ModelVersion, name: Path, folder: Path) -> Path:
        """One of the folders that `retrain` keeps with an engine."""
        return Path(self._client.download_artifacts(str(version.run_id), name.as_posix(), str(folder)))

    def register(self, source: str, run: str, tags: dict[str, str]) -> ModelVersion:
        """The decision is stored with the version in one step, so `settle` can carry it out after a crash."""
        try:
            self._client.create_registered_model(self.name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        version = self._client.create_model_version(self.name, source, run, tags, description=tags["reason"])
        self.settle()
        return version

    def settle(self) -> None:
        for version in self.versions():
            if version.tags.get("decision") == "promoted" and "crowned" not in version.tags:
                self._crown(version, "crowned", "")

    def roll_back(self, to: int | None, reason: str) -> tuple[ModelVersion, ModelVersion]:
        """Gives the old champion and the new: version `to`, or the one that the champion replaced."""
        self.settle()
        if (champion := self.find(CHAMPION)) is None:
            raise WanToFightError(f"{self.name} has no champion yet. Train one with `wantofight retrain`.")
        if not (number := str(to) if to else champion.tags.get("replaced")):
            raise WanToFightError(f"Version {champion.version} replaced no champion. Name a version with --to.")
        if (earlier := self.find(number)) is None:
            raise WanToFightError(f"{self.name} has no version {number}. `wantofight engines` lists them.")
        self._crown(earlier, "restored", f"in place of version {champion.version}. {reason}")
        return champion, earlier

    def _crown(self, version: ModelVersion, tag: str, note: str) -> None:
        self._client.set_registered_model_alias(self.name, CHAMPION, version.version)
        text = f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC {note}".strip()
        self._client.set_model_version_tag(self.name, version.version, tag, text)


def download_engine(root: Path, address: str, folder: Path) -> Path:
    """`address` is `models:/NAME@ALIAS` or `models:/NAME/VERSION`."""
    if (parts := _ADDRESS.fullmatch(address)) is None:
        raise WanToFightError(f"{address} is no registered engine. Write models:/NAME@{CHAMPION} or models:/NAME/3.")
    registry = Registry.existing(root, parts[1])
    if (version := registry.find(parts[2] or parts[3])) is None:
        raise WanToFightError(f"The registry has no {address}. `wantofight engines` lists what it has.")
    return registry.download(version, paths.ENGINE, folder)
