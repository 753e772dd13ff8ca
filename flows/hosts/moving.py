"""`pack` and `unpack`: training stops on one machine and goes on at another, with no remote between them.

The pack holds parameters, game files, stage outputs and checkpoints, and all data but the pipeline's own two batches,
in files of at most 16 MB. Those two are played again from their seeds, and latents are encoded again.
"""

import json
import tarfile
from contextlib import suppress
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryDirectory, TemporaryFile

from ...collectors.game_file import ARENA, BUILT_IN, GAMES, read_spec
from ...collectors.rollouts.recording import recover
from ...episodes.dataset import BATCHES, Manifest, finished_batches
from ...episodes.errors import WanToFightError
from ...episodes.stored import Document, atomic, file_hash
from ...episodes.yaml_file import read_yaml, write_yaml
from ..data.batches import gathered, is_here, track_batches
from ..data.ledger import LEDGER, BatchRecord, Ledger
from ..data.versioning import initialise, repository
from ..workspace import paths
from ..workspace.environment import configure
from ..workspace.params import assign
from ..workspace.workspace import Workspace

MOST_BYTES = 16_000_000
_LIST_FILE = "pack.json"
_TRAINED = ("codec", "bidirectional", "causal", "distill", "decoder")
_SMALL_INPUTS = (
    Path(GAMES), paths.GRAPH, paths.LOCK, paths.WARM_START, paths.CODE, paths.CAST, paths.IDENTITIES,
    paths.CODEC_IDENTITIES, paths.POLICY, paths.PINNED, paths.CODEC, paths.BIDIRECTIONAL, paths.TEACHER, paths.STUDENT,
    paths.PRUNED_CODEC, paths.START_ENGINE,
)  # fmt: skip


class _Pack(Document):
    parts: tuple[str, ...]
    """The hash of each."""


def _part(folder: Path, number: int) -> Path:
    return folder / f"part-{number:05}"


def _data(workspace: Workspace) -> list[Path]:
    """The batches that cannot be played again, and the ledger without the records of the others."""
    root, ledger = workspace.root, Ledger(workspace.root)
    recover(root)
    track_batches(root)
    names = set(gathered(root, workspace.params()))
    if (root / paths.PINNED).exists() and (root / paths.DATASET).exists():
        pinned = Manifest.model_validate(json.loads((root / paths.PINNED).read_bytes())["manifest"])
        names |= {entry.name for entry in set(pinned.batches) - set(Manifest.read(root / paths.DATASET).batches)}
    if missing := sorted(name for name in names if not is_here(root, name)):
        raise WanToFightError(f"Batch {missing[0]} is not here to pack. Get it with `wantofight data fetch`.")
    names |= {batch.name for batch in finished_batches(root, "recorded")}
    facts = [folder for folder in (root / LEDGER).glob("*") if folder != ledger.folder(BatchRecord)]
    return [*facts, *(path for name in sorted(names) for path in (root / BATCHES / name, ledger.record_of(name)))]


def _settings(workspace: Workspace, scratch: Path) -> dict[Path, Path]:
    """params.yaml, and a game file from outside the workspace with the starts and portraits beside it, by new name."""
    document, params, files = read_yaml(workspace.root / paths.PARAMS), workspace.params(), {}
    game = Path(params.game.name)
    if params.game.name not in (ARENA, *BUILT_IN) and game.is_file() and not game.is_relative_to(workspace.root):
        spec = read_spec(params.game.name)
        for name in filter(None, [game.name, *(start.state for start in spec.starts), *spec.portraits.values()]):
            if (path := (game.parent / name.replace("\\", "/")).resolve()).is_relative_to(game.parent):
                files[GAMES / path.relative_to(game.parent)] = path
        assign(document, "game.name", f"{GAMES}/{game.name}")
    assign(document, "judge.endpoint", None)
    write_yaml(scratch / paths.PARAMS, document)
    return files | {paths.PARAMS: scratch / paths.PARAMS}


def pack(workspace: Workspace, folder: Path) -> int:
    """Gives the number of parts."""
    if folder.exists():
        raise WanToFightError(f"{folder} exists. Name a new folder for the pack.")
    root, members = workspace.root, [workspace.root / path for path in _SMALL_INPUTS]
    members += _data(workspace)
    for stage in _TRAINED:
        with suppress(WanToFightError):
            members.append(workspace.work_folder(stage))
    with atomic(folder) as partial, TemporaryFile(dir=folder.parent) as whole, TemporaryDirectory() as scratch:
        with tarfile.open(fileobj=whole, mode="w", dereference=True) as archive:
            for path in filter(Path.exists, members):
                archive.add(path, path.relative_to(root).as_posix())
            for name, path in _settings(workspace, Path(scratch)).items():
                archive.add(path, name.as_posix())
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
