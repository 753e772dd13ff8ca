"""Engines in MLflow's model registry, and the alias `champion`."""

from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.utils.models import ParsedModelUri, _parse_model_uri

from ...episodes.errors import WanToFightError
from ...models.config import BUNDLE_FILE, bundle_id
from ..workspace import paths
from ..workspace.kept import StandIn, keep, kept_copy
from .runs import has_store, open_client

CHAMPION = "champion"
_ABSENT = ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE")


class Registry:
    """A version's tags hold its `engine`'s id, its `inputs` and `start`, and the `decision` with its `reason`.

    They also say whom it `replaced`, and the `holders`: earlier champions that are still the best on some guard.
    """

    def __init__(self, root: Path, name: str) -> None:
        self.name, self._client = name, open_client(root)

    @classmethod
    def existing(cls, root: Path, name: str) -> "Registry":
        """Makes no database where there is none."""
        if not has_store(root):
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
        folder.mkdir(exist_ok=True)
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

    def serve_champion(self, root: Path) -> None:
        """If the workspace's engine is registered here and is not the champion, plain `play` gets the champion."""
        if not (root / paths.ENGINE / BUNDLE_FILE).exists():
            return
        engine, champion = bundle_id(root / paths.ENGINE), self.find(CHAMPION)
        same = [version for version in self.versions() if version.tags.get("engine") == engine]
        if not same or (champion is not None and champion.tags.get("engine") == engine):
            StandIn.clear(root)
            return
        kept = None
        if champion is not None and (kept := kept_copy(root, champion.tags.get("engine", "unknown"))) is None:
            with TemporaryDirectory(prefix=".champion-", dir=root) as scratch:
                bundle = self.download(champion, paths.ENGINE, Path(scratch))
                kept = keep(root, bundle, f"{self.name}-v{champion.version}")
        fate = "was refused" if same[-1].tags.get("decision") == "refused" else "is no longer the champion"
        reason = f"The workspace's last engine, version {same[-1].version}, {fate}."
        StandIn(instead_of=engine, engine=kept.name if kept else None, reason=reason).save(root)

    def _crown(self, version: ModelVersion, tag: str, note: str) -> None:
        self._client.set_registered_model_alias(self.name, CHAMPION, version.version)
        text = f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC {note}".strip()
        self._client.set_model_version_tag(self.name, version.version, tag, text)


def find_version(root: Path, address: str) -> tuple[Registry, ModelVersion]:
    """`address` is `models:/NAME@ALIAS` or `models:/NAME/VERSION`."""
    try:
        parsed = _parse_model_uri(address)
    except MlflowException:
        parsed = ParsedModelUri()
    if not parsed.name or not (label := parsed.alias or parsed.version):
        raise WanToFightError(f"{address} is no registered engine. Write models:/NAME@{CHAMPION} or models:/NAME/3.")
    registry = Registry.existing(root, parsed.name)
    if (version := registry.find(label)) is None:
        raise WanToFightError(f"The registry has no {address}. `wantofight engines` lists what it has.")
    return registry, version


def download_engine(root: Path, address: str, folder: Path) -> Path:
    registry, version = find_version(root, address)
    return registry.download(version, paths.ENGINE, folder)
