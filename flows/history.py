"""The dataset's versions and batches, as `data` shows and changes them."""

from collections.abc import Iterable
from pathlib import Path

from ..collectors.game_file import ARENA
from ..collectors.recording import recover
from ..episodes.dataset import Manifest
from ..episodes.errors import WanToFightError
from . import paths
from .environment import configure
from .launch import initialised
from .ledger import COLLECTED, BatchRecord, Ledger, Retirement, Version
from .orders import recipe_of
from .sharing.batches import fetch, is_here, publish, publish_version, read_ledger, track_batches
from .sharing.remote import Remote
from .versioning import initialise
from .workspace import Workspace

Rows = list[dict[str, object]]


class History:
    """As of now, on the remote too."""

    def __init__(self, folder: Path) -> None:
        workspace = Workspace.open(folder)
        self.root, self.ledger = workspace.root, Ledger(workspace.root)
        configure(self.root)
        initialise(self.root)
        self.remote = Remote.of(self.root)
        track_batches(self.root)
        if self.remote is not None:
            read_ledger(self.remote)
        if self.ledger.latest(Version) is None and (self.root / paths.DATASET).exists():
            self.ledger.add_version(Manifest.read(self.root / paths.DATASET), recipe_of(workspace.params()))
        self._records = self.ledger.batches()

    def versions(self) -> Rows:
        return [
            {"version": own.manifest.version, "time": f"{own.time:%Y-%m-%d %H:%M} UTC"}
            | {"batches": len(own.manifest.batches), **self._totals(entry.name for entry in own.manifest.batches)}
            for own in self.ledger.all(Version)
        ]

    def batches(self) -> Rows:
        latest, retired = self.ledger.latest(Version), self.ledger.retired()
        listed = {entry.name for entry in latest.manifest.batches} if latest else set()
        return [
            {"batch": name, "kind": record.kind, **self._totals([name]), "here": is_here(self.root, name)}
            | {"in_latest": name in listed, "retired": retired.get(name)}
            for name, record in self._records.items()
        ]

    def difference(self, old: str, new: str) -> Rows:
        before, after = ({entry.name for entry in self.ledger.version(own).manifest.batches} for own in (old, new))
        changes = {"removed": before - after, "added": after - before}
        return [
            {"change": change, "batch": name, **self._totals([name])}
            for change, names in changes.items()
            for name in sorted(names)
        ]

    def retire(self, name: str, reason: str, undo: bool) -> str | None:
        """Gives the new version, unless only a run can make it: the policy and its playback may have to change."""
        if name not in self._records:
            raise WanToFightError(f"There is no batch {name!r}. `wantofight data batches` lists them.")
        self.ledger.add(Retirement(batch=name, retired=not undo, reason=reason), name)
        publish(self.root, self.remote)
        return publish_version(self.root, self.remote) if name.startswith(COLLECTED) else None

    def push(self) -> list[str]:
        if self.remote is None:
            raise WanToFightError(f"{self.root} has no remote. Give it one with `wantofight init --remote ADDRESS`.")
        recover(self.root)
        return publish(self.root, self.remote)

    def fetch(self, name: str) -> str:
        """Gives the version's whole name. Arena is drawn at one size, so the workspace takes that too."""
        version = self.ledger.version(name)
        if self.remote is not None:
            fetch(self.remote, (entry.name for entry in version.manifest.batches))
        header = version.manifest.episodes(self.root)[0].header
        settings = [f"dataset.version='{version.manifest.version}'"]
        if header.game.name == ARENA:
            settings += [f"game.size={list(header.size)}", f"game.stage={header.game.variant}"]
        with initialised(self.root, None, None, settings, {}):
            return version.manifest.version

    def _totals(self, names: Iterable[str]) -> dict[str, object]:
        records: list[BatchRecord] = [self._records[name] for name in names if name in self._records]
        hours = sum(record.frames / record.game.fps for record in records) / 3600
        return {"episodes": sum(record.episodes for record in records), "hours": round(hours, 3)}
