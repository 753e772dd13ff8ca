"""The teacher that stage 1 hands on in place of training, when `retrain` starts from the champion."""

from pathlib import Path
from shutil import copyfile

from ...episodes.stored import Document, remove, short_hash, tree_hash
from ..workspace import paths
from ..workspace.params import Params

TEACHER_FILE, _ORIGIN_FILE = "teacher.safetensors", "origin.json"


class _Origin(Document):
    basis: str


def _basis(root: Path, params: Params) -> str:
    """A teacher is of use only with the latents, identity tokens and shape that it was trained with."""
    return short_hash(tree_hash(root / paths.CODEC), tree_hash(root / paths.IDENTITIES), params.transformer)


def save_warm_start(root: Path, params: Params, folder: Path) -> None:
    _Origin(basis=_basis(root, params)).write(folder / _ORIGIN_FILE)
    copyfile(root / paths.TEACHER, folder / TEACHER_FILE)


def clear_warm_start(root: Path) -> None:
    """Only `retrain` starts from a champion. Anything else trains as its parameters say."""
    for path in (root / paths.WARM_START).glob("*"):
        remove(path)


def fits(root: Path, params: Params, folder: Path) -> bool:
    return (folder / _ORIGIN_FILE).exists() and _Origin.read(folder / _ORIGIN_FILE).basis == _basis(root, params)
