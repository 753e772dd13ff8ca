"""`clean`: removes the checkpoints, latents and caches that the present parameters have no use for.

It looks only in `work/`, DVC's cache and the remote's copy of `work/`. Episodes and registered engines lie elsewhere.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ..episodes.errors import WanToFightError
from ..episodes.stored import remove, tree_hash
from . import paths
from .sharing.batches import track_batches
from .sharing.remote import Remote
from .versioning import repository
from .workspace import Workspace


def _current(workspace: Workspace) -> dict[str, Path]:
    """For each kind of folder, the one in use. A kind is absent where that cannot be told."""
    root, current = workspace.root, {}
    for name in workspace.stages():
        with suppress(WanToFightError):
            current[f"{paths.WORK.as_posix()}/{name}-"] = workspace.work_folder(name).relative_to(root)
    if (root / paths.LATENTS).exists():
        current[f"{paths.ENCODED.as_posix()}/"] = Path(json.loads((root / paths.LATENTS).read_bytes())["folder"])
    if (root / paths.CODE / "evaluate").exists():
        current[f"{paths.SCORED.as_posix()}/"] = paths.SCORED / tree_hash(root / paths.CODE / "evaluate")
    return current


def _is_old(name: str, current: dict[str, Path]) -> bool:
    return any(
        re.match(rf"{re.escape(kind)}[0-9a-f]{{12}}(/|$)", name) and not Path(name).is_relative_to(kept)
        for kind, kept in current.items()
    )


def _old_folders(root: Path, current: dict[str, Path]) -> Iterator[Path]:
    for folder in (paths.WORK, paths.ENCODED, paths.SCORED):
        yield from (own for own in (root / folder).glob("*") if _is_old(own.relative_to(root).as_posix(), current))
    for leftover in (".champion-*", ".arriving-*"):
        yield from (root / paths.WORK).glob(leftover)


def _size(path: Path) -> int:
    return sum(file.stat().st_size for file in path.rglob("*") if file.is_file())


def clean(workspace: Workspace, on_remote: bool, dry_run: bool) -> list[dict[str, object]]:
    """With the workspace's lock held. Gives a row for each thing removed."""
    root, current, rows = workspace.root, _current(workspace), list[dict[str, object]]()
    if (remote := Remote.of(root)) is None and on_remote:
        raise WanToFightError(f"{root} has no remote.")
    for folder in list(_old_folders(root, current)):
        rows.append({"removed": folder.relative_to(root).as_posix(), "megabytes": _size(folder) / 1e6})
        if not dry_run:
            remove(folder)
    if not dry_run:
        track_batches(root)
        before = _size(root / ".dvc/cache")
        with repository(root) as opened:
            opened.gc(workspace=True, force=True)
        rows.append({"removed": "old outputs in DVC's cache", "megabytes": (before - _size(root / ".dvc/cache")) / 1e6})
    if remote is not None and on_remote:
        work = paths.WORK.as_posix()
        old = [name for name in remote.names(work) if _is_old(f"{work}/{name}", current)]
        rows.append({"removed": f"{len(old)} files of old checkpoints and latents on the remote"})
        if not dry_run:
            remote.delete(work, old)
    return rows
