"""The teacher that stage 1 hands on untrained, when `retrain` starts from the champion or a run from `start_from`."""

from collections.abc import Sequence
from pathlib import Path
from shutil import copyfile

from ...episodes.stored import Document, remove, short_hash, tree_hash
from ..workspace import paths
from ..workspace.params import Params

TEACHER_FILE, _ORIGIN_FILE = "teacher.safetensors", "origin.json"
_OWN = (paths.CODEC, paths.IDENTITIES, paths.TEACHER)


class _Origin(Document):
    basis: str


def _basis(codec: Path, identities: Path, params: Params) -> str:
    """A teacher is of use only with the latents, identity tokens and shape that it was trained with."""
    adapters = filter(None, [params.bidirectional.lora_rank])
    return short_hash(tree_hash(codec), tree_hash(identities), params.transformer, *adapters)


def save_warm_start(root: Path, params: Params, folder: Path, files: Sequence[Path] = _OWN) -> None:
    """`files` are a codec, its identity tokens and the teacher."""
    codec, identities, teacher = (root / file for file in files)
    _Origin(basis=_basis(codec, identities, params)).write(folder / _ORIGIN_FILE)
    copyfile(teacher, folder / TEACHER_FILE)


def clear_warm_start(root: Path) -> None:
    """Only `retrain` starts from a champion. Anything else trains as its parameters say."""
    for path in (root / paths.WARM_START).glob("*"):
        remove(path)


def fits(root: Path, params: Params, folder: Path) -> bool:
    if not (folder / _ORIGIN_FILE).exists():
        return False
    return _Origin.read(folder / _ORIGIN_FILE).basis == _basis(root / paths.CODEC, root / paths.IDENTITIES, params)
