"""The dataset's versions and batches, as `data` shows and changes them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from shutil import copytree
from tempfile import TemporaryDirectory

from ...collectors.game_file import ARENA
from ...collectors.rollouts.recording import recover
from ...episodes.dataset import Manifest, finished_batches
from ...episodes.errors import WanToFightError
from ..workspace import paths
from ..workspace.environment import configure
from ..workspace.locking import locked
from ..workspace.workspace import Workspace
from .batches import fetch, gathered, is_here, publish, publish_version, read_ledger, track_batches
from .current import current_dataset
from .ledger import COLLECTED, LEDGER, BatchRecord, Ledger, Retirement, Version
from .orders import recipe_of
from .remote import Remote
from .stale_batches import retire_stale
from .version_pin import is_pinned_by_fetch, note_fetched
from .versioning import initialise

Rows = list[dict[str, object]]


class History:
    """As of now, on the remote too."""

    def __init__(self, folder: Path, scratch: Path | None = None) -> None:
        """With a `scratch` folder, the ledger is brought up to date there, and the workspace stays as it is."""
        workspace = self.workspace = Workspace.open(folder)
        self.root, self.ledger = workspace.root, Ledger(scratch or workspace.root)
        configure(self.root)
        if scratch is None:
            initialise(self.root)
            track_batches(self.root)
        elif (self.root / LEDGER).exists():
            copytree(self.root / LEDGER, scratch / LEDGER)
        self.remote = Remote.of(self.root) if (self.root / ".dvc").exists() else None
        if self.remote is not None:
            read_ledger(replace(self.remote, root=self.ledger.root))
        for batch in finished_batches(self.root) if scratch else ():
            if not self.ledger.record_of(batch.name).exists():
                self.ledger.add_batch(batch, {})
        if self.ledger.latest(Version) is None and (self.root / paths.DATASET).exists():
            self.ledger.add_version(Manifest.read(self.root / paths.DATASET), recipe_of(workspace.params()))
        self._records = self.ledger.batches()

    def versions(self) -> Rows:
        return [
            {"version": version.manifest.version, "time": f"{version.time:%Y-%m-%d %H:%M} UTC"}
            | {
                "batches": len(version.manifest.batches),
                **self._totals(entry.name for entry in version.manifest.batches),
            }
            for version in self.ledger.all(Version)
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
        before, after = (
            {entry.name for entry in self.ledger.version(version).manifest.batches} for version in (old, new)
        )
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
        retire_stale(self.root, self.workspace.params())
        return publish(self.root, self.remote)

    def fetch(self, name: str | None) -> bool:
        """A version, or with None what the workspace's own dataset lacks. Says whether runs now train on that version.

        They do in a workspace with no dataset of its own. Arena is drawn at one size, so it takes that too.
        """
        manifest = current_dataset(self.workspace) if name is None else self.ledger.version(name).manifest
        wanted = {entry.name for entry in manifest.batches}
        if self.remote is not None:
            fetch(self.remote, wanted | set(gathered(self.root, self.workspace.params()) if name is None else ()))
        header = manifest.episodes(self.root)[0].header
        is_blank = not (self.root / paths.DATASET).exists() and not self.workspace.params().dataset.version
        if name is None or not (is_blank or is_pinned_by_fetch(self.workspace)):
            return False
        settings = [f"dataset.version='{manifest.version}'"]
        if header.game.name == ARENA:
            settings += [f"game.size={list(header.size)}", f"game.stage={header.game.variant}"]
        with locked(self.root):
            note_fetched(self.root, manifest.version)
            Workspace.prepare(self.root, settings=settings)
        return True

    def _totals(self, names: Iterable[str]) -> dict[str, object]:
        records: list[BatchRecord] = [self._records[name] for name in names if name in self._records]
        hours = sum(record.frames / record.game.fps for record in records) / 3600
        return {"episodes": sum(record.episodes for record in records), "hours": round(hours, 3)}


@contextmanager
def listing(folder: Path) -> Iterator[History]:
    with TemporaryDirectory() as scratch:
        yield History(folder, Path(scratch))
