"""The workspace's DVC remote. Beside DVC's own objects it holds a few plain files, under `wantofight/`."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar, cast
from urllib.parse import urlsplit

from ...episodes.errors import WanToFightError, is_disk_full
from ...episodes.stored import Document, atomic
from ..workspace import paths
from .versioning import repository

NAME = "wantofight"
_MARKER = "remote.json"
Stored = TypeVar("Stored", bound=Document)


def remote_url(address: str) -> str:
    parts = urlsplit(address)
    if parts.netloc and (parts.password or parts.query):
        raise WanToFightError("A remote's address is stored and shown, so give its password in the environment.")
    return address if parts.netloc else str(Path(address).expanduser().absolute())


def connect(root: Path, address: str) -> "Remote":
    """Make `address` the workspace's remote, and mark it as one if it is new."""
    with repository(root) as opened, opened.config.edit() as config:
        config["remote"].setdefault(NAME, {})["url"] = remote_url(address)
        config["core"].setdefault("remote", NAME)
    remote = cast(Remote, Remote.of(root))
    with remote.reached(marked=False):
        if not remote.files.exists(remote.path(_MARKER)):
            remote.write(Document(), _MARKER, marked=False)
    return remote


@dataclass(frozen=True)
class Remote:
    root: Path
    files: Any
    """DVC's file system, which writes a file whole or not at all."""
    base: str

    @classmethod
    def of(cls, root: Path) -> "Remote | None":
        with repository(root) as opened:
            if NAME not in opened.config["remote"]:
                return None
            remote = opened.cloud.get_remote(NAME)
        return cls(root, remote.fs, remote.fs.join(remote.path, NAME))

    def path(self, key: str) -> str:
        return str(self.files.join(self.base, *key.split("/")))

    @contextmanager
    def reached(self, marked: bool = True) -> Iterator[None]:
        """An unmounted share looks like an empty folder, and DVC would fill that. The marker tells them apart."""
        try:
            self.files.fs.invalidate_cache()
            if marked and not self.files.exists(self.path(_MARKER)):
                raise FileNotFoundError(f"it has no {NAME}/{_MARKER}")
            yield
        except Exception as error:
            if is_disk_full(error) or (isinstance(error, WanToFightError) and error.__cause__ is None):
                raise
            raise WanToFightError(
                f"The remote {self.files.parent(self.base)} failed: {str(error).rstrip('.')}. Nothing here is lost. "
                "Check that it is mounted or up, and its credentials, and run again."
            ) from None

    def names(self, folder: str) -> set[str]:
        """Every whole file below `folder`, relative to it."""
        with self.reached():
            found = self.files.fs.find(start := self.path(folder))
            keys = (self.files.parts(self.files.relpath(path, start)) for path in found)
            return {"/".join(key) for key in keys if not any(part.startswith(".") for part in key)}

    def has(self, key: str) -> bool:
        with self.reached():
            return bool(self.files.exists(self.path(key)))

    def put(self, folder: Path, names: Iterable[str], target: str) -> None:
        from dvc_objects.fs import generic
        from dvc_objects.fs.local import localfs

        if names := sorted(names):
            with self.reached():
                generic.copy(localfs, [str(folder / name) for name in names], self.files, self._paths(target, names))

    def get(self, source: str, names: Iterable[str], folder: Path) -> None:
        from dvc_objects.fs import generic
        from dvc_objects.fs.local import localfs

        if not (names := sorted(names)):
            return
        for name in names:
            # A name may have been read from the remote, to which every host can write.
            if Path(name).anchor or ".." in Path(name).parts:
                raise WanToFightError(f"The remote lists {name!r}, which would lie outside {folder}.")
        (self.root / paths.WORK).mkdir(exist_ok=True)
        with TemporaryDirectory(prefix=".arriving-", dir=self.root / paths.WORK) as scratch:
            copies = [str(Path(scratch, name)) for name in names]
            with self.reached():
                generic.copy(self.files, self._paths(source, names), localfs, copies)
            # DVC does not wait for the disk, so after a power cut its copy could be there and empty.
            for name, copy in zip(names, copies, strict=True):
                with atomic(folder / name) as partial:
                    shutil.move(copy, partial)

    def delete(self, folder: str, names: Iterable[str]) -> None:
        if names := sorted(names):
            with self.reached():
                self.files.remove(self._paths(folder, names))

    def write(self, document: Document, key: str, marked: bool = True) -> None:
        with self.reached(marked), TemporaryDirectory() as scratch:
            document.write(path := Path(scratch) / "document.json")
            self.files.put_file(str(path), self.path(key))

    def read(self, kind: type[Stored], key: str) -> Stored | None:
        with self.reached():
            return kind.parse(self.files.cat_file(self.path(key)), Path(key)) if self.has(key) else None

    def push(self, targets: list[str]) -> None:
        """DVC sends only the objects that the remote lacks."""
        with self.reached(), repository(self.root) as opened:
            opened.push(targets, remote=NAME)

    def pull(self, targets: list[str], allow_missing: bool = False) -> None:
        with self.reached(), repository(self.root) as opened:
            opened.pull(targets, remote=NAME, force=True, allow_missing=allow_missing)

    def _paths(self, folder: str, names: Iterable[str]) -> list[str]:
        return [self.path(f"{folder}/{name}") for name in names]
