"""Puts batches under DVC, publishes them, and fetches them. Each step can be killed and taken again."""

from collections.abc import Iterable
from pathlib import Path

from filelock import FileLock

from ...episodes.dataset import BATCH_FILE, BATCHES
from ...episodes.errors import WanToFightError
from ...episodes.stored import file_hash, remove
from ...episodes.yaml_file import read_yaml, write_yaml
from ..workspace import paths
from ..workspace.params import Params
from .ledger import COLLECTED, FOLDERS, LEDGER, BatchRecord, Ledger, Recipe, Version
from .remote import Remote
from .versioning import mend_rwlock, repository

_LEDGER, _RECORDS = "ledger", FOLDERS[BatchRecord]


def _pointer(root: Path, name: str) -> Path:
    return root / BATCHES / f"{name}.dvc"


def _marker(root: Path, name: str, doing: str) -> Path:
    """It is there while the batch's folder or pointer may be half written, or not be what the remote has."""
    return root / BATCHES / f".{name}.{doing}"


def _marked(root: Path, doing: str) -> set[str]:
    return {path.stem.removeprefix(".") for path in (root / BATCHES).glob(f".*.{doing}")}


def _one_at_a_time(root: Path) -> FileLock:
    return FileLock(root / paths.WORK / "batches.lock")


def is_here(root: Path, name: str) -> bool:
    return (root / BATCHES / name / BATCH_FILE).exists() and not _marker(root, name, "fetching").exists()


def mend(root: Path) -> None:
    """Clear what a kill or a full disk cut short, which would stop every DVC command."""
    mend_rwlock(root)
    with _one_at_a_time(root):
        for name in _marked(root, "adding"):
            _pointer(root, name).unlink(missing_ok=True)


def track_batches(root: Path) -> None:
    """Give each finished batch its own .dvc file, and its record in the ledger."""
    mend(root)
    ledger = Ledger(root)
    with _one_at_a_time(root):
        names = [
            path.parent.name for path in (root / BATCHES).glob(f"*/{BATCH_FILE}") if is_here(root, path.parent.name)
        ]
        if new := [name for name in names if not _pointer(root, name).exists()]:
            for name in new:
                _marker(root, name, "adding").touch()
                if name.startswith(COLLECTED):
                    _marker(root, name, "unsettled").touch()
            # Linking replaces each file in turn, so it waits until the pointer can bring one back.
            with repository(root) as opened:
                opened.add([str(root / BATCHES / name) for name in new], relink=False)
            for name in new:
                _marker(root, name, "adding").replace(_marker(root, name, "linking"))
        if linking := _marked(root, "linking"):
            with repository(root) as opened:
                opened.checkout([str(_pointer(root, name)) for name in linking], force=True, relink=True)
            for name in linking:
                _marker(root, name, "linking").unlink()
        for name in {*names, *linking}:
            if not ledger.record_of(name).exists():
                ledger.add_batch(root / BATCHES / name, dict(read_yaml(_pointer(root, name))["outs"][0]))


def _local_facts(root: Path) -> set[str]:
    return {path.relative_to(root / LEDGER).as_posix() for path in (root / LEDGER).glob("*/[!.]*")}


def read_ledger(remote: Remote) -> set[str]:
    """Copy the facts that this workspace lacks. Gives all that the remote has."""
    theirs = remote.names(_LEDGER)
    remote.get(_LEDGER, theirs - _local_facts(remote.root), remote.root / LEDGER)
    return theirs


def is_published(remote: Remote, name: str) -> bool:
    return remote.has(f"{_LEDGER}/{_RECORDS}/{name}.json")


def _settle(remote: Remote) -> None:
    """Two hosts can both play a batch, and a core can make their bytes differ. The remote's copy is the batch."""
    root = remote.root
    with _one_at_a_time(root):
        for name in sorted(batch for batch in _marked(root, "unsettled") if is_published(remote, batch)):
            remote.get(_LEDGER, [f"{_RECORDS}/{name}.json"], root / LEDGER)
            published, folder = BatchRecord.read(Ledger(root).record_of(name)), root / BATCHES / name
            if not is_here(root, name) or file_hash(folder / BATCH_FILE) != published.hash:
                remove(folder)
                _pointer(root, name).unlink(missing_ok=True)
            _marker(root, name, "unsettled").unlink()


def publish(root: Path, remote: Remote | None) -> list[str]:
    """Track and push every finished batch, and give the names of those that the remote lacked.

    A batch's record follows its bytes, and a version follows its batches, so what the ledger names can be fetched.
    """
    track_batches(root)
    if remote is None:
        return []
    _settle(remote)
    new = _local_facts(root) - read_ledger(remote)
    records = {name for name in new if name.startswith(f"{_RECORDS}/")}
    if names := sorted(batch for record in records if is_here(root, batch := Path(record).stem)):
        remote.push([str(_pointer(root, name)) for name in names])
    policies = {name for name in new if name.endswith(".safetensors")}
    remote.put(root / LEDGER, {f"{_RECORDS}/{name}.json" for name in names} | policies, _LEDGER)
    remote.put(root / LEDGER, new - records - policies, _LEDGER)
    return names


def publish_version(root: Path, remote: Remote | None, recipe: Recipe | None = None) -> str | None:
    """Publish, with the version that follows. Another machine may be doing so too, so whoever writes looks again."""
    ledger = Ledger(root)
    while True:
        publish(root, remote)
        known, version = ledger.latest(Version), ledger.advance(recipe)
        if ledger.latest(Version) == known:
            return version


def fetch(remote: Remote, wanted: Iterable[str]) -> list[str]:
    """Gives the names of those that were not here yet."""
    root, ledger = remote.root, Ledger(remote.root)
    with _one_at_a_time(root):
        names = sorted(name for name in {*wanted, *_marked(root, "fetching")} if not is_here(root, name))
        for name in names:
            if not ledger.record_of(name).exists():
                raise WanToFightError(f"Batch {name} is not on the remote. Run `wantofight data push` where it lies.")
            pointer = BatchRecord.read(ledger.record_of(name)).pointer | {"path": name}
            write_yaml(_pointer(root, name), {"outs": [pointer]})
            _marker(root, name, "fetching").touch()
            # Episodes of an unfinished copy are among those that are fetched.
            remove(root / BATCHES / name)
        if names:
            remote.pull([str(_pointer(root, name)) for name in names])
        for name in names:
            _marker(root, name, "fetching").unlink()
    return names


def gathered(root: Path, params: Params) -> list[str]:
    """The batches that a run takes as they are: its version's, or all in service that people or hosts added."""
    ledger = Ledger(root)
    if params.dataset.version:
        return [entry.name for entry in ledger.version(params.dataset.version).manifest.batches]
    retired = ledger.retired()
    return sorted(
        name
        for name, record in ledger.batches().items()
        if (record.kind == "recorded" or name.startswith(COLLECTED)) and name not in retired
    )
