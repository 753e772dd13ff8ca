"""Strict configs, versioned JSON documents, and writes that appear whole or not at all."""

import hashlib
import json
import os
import shutil
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, ValidationError

from .errors import WanToFightError, explain


class Config(BaseModel):
    """An immutable group of typed values that refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Document(Config):
    """A stored JSON file. A subclass raises the default of `format` when its layout changes."""

    format: int = 1

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.parse(path.read_bytes(), path)
        except FileNotFoundError:
            raise WanToFightError(f"{path} is missing.") from None

    @classmethod
    def parse(cls, data: bytes, path: Path) -> Self:
        try:
            fields = json.loads(data)
        except (ValueError, RecursionError) as error:
            raise WanToFightError(f"{path} is damaged: {error}.") from None
        version = fields.get("format") if isinstance(fields, dict) else None
        if not isinstance(version, int):
            raise WanToFightError(f"{path} is damaged: it states no format version.")
        if version > cls.model_fields["format"].default:
            raise WanToFightError(f"{path} has format {version}, newer than this release. Upgrade wantofight.")
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            raise WanToFightError(f"{path} is damaged: {explain(error)}.") from None

    def write(self, path: Path) -> None:
        with atomic(path) as partial:
            partial.write_text(self.model_dump_json(indent=1) + "\n", encoding="utf-8")


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a hidden path for a file or folder, which takes the name `target` only if the block succeeds.

    A file replaces an older one in one step. A folder's target must not exist.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".partial-{os.getpid()}-{target.name}")
    remove(partial)
    try:
        yield partial
        for file in filter(Path.is_file, partial.iterdir() if partial.is_dir() else [partial]):
            # A copy of one of DVC's links is read-only, as they are.
            _make_writable(file)
            with file.open("rb+") as handle:
                os.fsync(handle.fileno())
        _allow_removal([target])
        partial.replace(target)
    finally:
        remove(partial)


def save_arrays(path: Path, arrays: Mapping[str, NDArray[Any]]) -> None:
    with atomic(path) as partial, partial.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)


def load_arrays(path: Path) -> dict[str, NDArray[Any]]:
    with np.load(path) as arrays:
        return dict(arrays)


def remove(path: Path) -> None:
    _allow_removal(path.rglob("*") if path.is_dir() else [path])
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _allow_removal(paths: Iterable[Path]) -> None:
    """Windows neither deletes nor replaces a file that is read-only, as DVC's links are."""
    if sys.platform == "win32":
        for file in filter(Path.is_file, paths):
            _make_writable(file)


def _make_writable(file: Path) -> None:
    if not (mode := file.stat().st_mode) & stat.S_IWUSR:
        file.chmod(mode | stat.S_IWUSR)


def remove_partials(folder: Path) -> None:
    """Clear what a killed process left half written. The caller must be the folder's only writer."""
    for partial in folder.glob(".partial-*"):
        remove(partial)


def file_hash(path: Path) -> str:
    with path.open("rb") as handle:
        return hashlib.file_digest(handle, "sha256").hexdigest()


def short_hash(*values: object) -> str:
    """Twelve hex digits that name JSON-like values and configs."""
    text = json.dumps(values, sort_keys=True, default=lambda config: config.model_dump(mode="json"))
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def tree_hash(path: Path) -> str:
    """Of a file, or of the contents of all files in a folder."""
    return short_hash([file_hash(file) for file in sorted([path, *path.rglob("*")]) if file.is_file()])
