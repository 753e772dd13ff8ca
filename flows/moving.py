"""`pack` and `unpack`: training stops on one machine and goes on at another, with no remote between them.

The pack holds parameters, stage outputs and checkpoints, in files of at most 16 MB. Episodes that came from seeds are
played again, and latents are encoded again.
"""

import tarfile
from contextlib import suppress
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryFile

from ..episodes.errors import WanToFightError
from ..episodes.stored import Document, atomic, file_hash
from . import paths
from .environment import configure
from .ledger import Alias, Ledger
from .versioning import initialise, repository
from .workspace import Workspace

MOST_BYTES = 16_000_000
_LIST_FILE = "pack.json"
_TRAINED = ("codec", "bidirectional", "causal", "distill", "decoder")
_SMALL_INPUTS = (
    paths.PARAMS, paths.GRAPH, paths.LOCK, paths.WARM_START, paths.CODE, paths.CAST, paths.IDENTITIES,
    paths.CODEC_IDENTITIES, paths.POLICY, paths.PINNED, paths.CODEC, paths.BIDIRECTIONAL, paths.TEACHER, paths.STUDENT,
    paths.PRUNED_CODEC,
)  # fmt: skip


class _Pack(Document):
    parts: tuple[str, ...]
    """The hash of each."""


def _part(folder: Path, number: int) -> Path:
    return folder / f"part-{number:05}"


def pack(workspace: Workspace, folder: Path) -> int:
    """Gives the number of parts."""
    if folder.exists():
        raise WanToFightError(f"{folder} exists. Name a new folder for the pack.")
    root, members = workspace.root, [workspace.root / path for path in _SMALL_INPUTS]
    members.append(Ledger(root).folder(Alias))
    for stage in _TRAINED:
        with suppress(WanToFightError):
            members.append(workspace.work_folder(stage))
    with atomic(folder) as partial, TemporaryFile(dir=folder.parent) as whole:
        with tarfile.open(fileobj=whole, mode="w", dereference=True) as archive:
            for path in filter(Path.exists, members):
                archive.add(path, path.relative_to(root).as_posix())
        partial.mkdir()
        whole.seek(0)
        hashes: list[str] = []
        while data := whole.read(MOST_BYTES):
            _part(partial, len(hashes)).write_bytes(data)
            hashes.append(file_hash(_part(partial, len(hashes))))
        _Pack(parts=tuple(hashes)).write(partial / _LIST_FILE)
    return len(hashes)


def unpack(folder: Path, root: Path) -> None:
    """Into the new workspace `root`."""
    if root.exists():
        raise WanToFightError(f"{root} exists. Unpack into a new --workspace.")
    hashes = _Pack.read(folder / _LIST_FILE).parts
    with atomic(root) as partial, TemporaryFile(dir=root.parent) as whole:
        for number, expected in enumerate(hashes):
            if not (path := _part(folder, number)).is_file() or file_hash(path) != expected:
                raise WanToFightError(f"{path} is missing or has changed. Copy it again.")
            with path.open("rb") as part:
                copyfileobj(part, whole)
        whole.seek(0)
        with tarfile.open(fileobj=whole) as archive:
            archive.extractall(partial, filter="data")
    configure(root)
    initialise(root)
    # DVC would run a stage again whose output is not in its cache.
    with repository(root) as opened, opened.lock:
        for out in opened.index.outs:
            if out.use_cache and out.hash_info and out.exists:
                out.commit(relink=False)
