"""`dataset.version` shuts out new data. Where `data fetch` set it, it holds only until someone brings some."""

import sys
from pathlib import Path

from ...episodes.errors import WanToFightError
from ...episodes.stored import Document
from ..workspace.config import DatasetVersion
from ..workspace.locking import locked
from ..workspace.workspace import Workspace

_FETCHED = Path("data/fetched.json")


class _Fetched(Document):
    version: DatasetVersion


def note_fetched(root: Path, version: str) -> None:
    _Fetched(version=version).write(root / _FETCHED)


def is_pinned_by_fetch(workspace: Workspace) -> bool:
    path = workspace.root / _FETCHED
    return path.exists() and _Fetched.read(path).version == workspace.params().dataset.version


def release_fetched(workspace: Workspace) -> None:
    if is_pinned_by_fetch(workspace):
        with locked(workspace.root):
            Workspace.prepare(workspace.root, settings=["dataset.version=null"])
        print("dataset.version is null again, so the dataset takes in what is new.", file=sys.stderr)
    (workspace.root / _FETCHED).unlink(missing_ok=True)


def open_to_new_data(workspace: Workspace) -> None:
    release_fetched(workspace)
    if version := workspace.params().dataset.version:
        raise WanToFightError(
            f"dataset.version holds {workspace.root} at {version}, so new data would join nothing. "
            "Release it with `wantofight init --set dataset.version=null`."
        )
