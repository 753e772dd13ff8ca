"""`clean`: removes the checkpoints, latents and caches that the present parameters have no use for.

It looks only in `work/`, DVC's cache and the remote's copy of `work/`. Episodes and engines lie elsewhere.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from ...episodes.errors import WanToFightError
from ...episodes.stored import remove
from ..data.batches import track_batches
from ..data.remote import Remote
from ..data.versioning import repository
from ..workspace import paths
from ..workspace.workspace import Workspace
from .backup import state_file, trainer_states


def _is_old(name: str, current: dict[str, Path]) -> bool:
    return any(
        re.match(rf"{re.escape(kind)}[0-9a-f]{{12}}(/|$)", name) and not Path(name).is_relative_to(kept)
        for kind, kept in current.items()
    )


def _old_folders(root: Path, current: dict[str, Path]) -> Iterator[Path]:
    for folder in (paths.WORK, paths.ENCODED, paths.SCORED):
        yield from (path for path in (root / folder).glob("*") if _is_old(path.relative_to(root).as_posix(), current))
    for leftover in (".champion-*", ".arriving-*"):
        yield from (root / paths.WORK).glob(leftover)


def _size(path: Path) -> int:
    return sum(file.stat().st_size for file in path.rglob("*") if file.is_file())


def _unused_in_cache(root: Path) -> int:
    """Bytes of the objects that neither dvc.lock nor a batch's pointer names."""
    with repository(root) as opened, opened.lock:
        used = {object_id.value for ids in opened.used_objs(force=True).values() for object_id in ids}
        cache = opened.cache.local
        return sum(Path(cache.oid_to_path(name)).stat().st_size for name in cache.all() if name not in used)


def clean(workspace: Workspace, on_remote: bool, dry_run: bool) -> list[dict[str, object]]:
    """With the workspace's lock held. Gives a row for each thing removed, and a dry run gives the same rows."""
    root, current, rows = workspace.root, workspace.folders_in_use(), list[dict[str, object]]()
    if (remote := Remote.of(root)) is None and on_remote:
        raise WanToFightError(f"{root} has no remote.")
    for folder in list(_old_folders(root, current)):
        rows.append({"removed": folder.relative_to(root).as_posix(), "megabytes": _size(folder) / 1e6})
        if not dry_run:
            remove(folder)
    rows.append({"removed": "old outputs in DVC's cache", "megabytes": _unused_in_cache(root) / 1e6})
    if not dry_run:
        track_batches(root)
        with repository(root) as opened:
            opened.gc(workspace=True, force=True)
    if remote is not None and on_remote:
        others = (state for file, state in trainer_states(remote).items() if file != state_file(workspace))
        work, theirs = paths.WORK.as_posix(), tuple(f"{folder}/" for state in others for folder in state.folders)
        old = [
            name
            for name in remote.names(work)
            if _is_old(path := f"{work}/{name}", current) and not path.startswith(theirs)
        ]
        rows.append({"removed": f"{len(old)} files of old checkpoints and latents on the remote"})
        if not dry_run:
            remote.delete(work, old)
    return rows
