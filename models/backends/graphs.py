"""A small engine's two ONNX graphs, and where they are kept. docs/formats.md gives their inputs and outputs.

They hold no weights, and point into the bundle's safetensors files. So they serve every engine of one shape, and the
user's cache spares a second export.
"""

import shutil
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from ...episodes.errors import WanToFightError
from ...episodes.stored import Document, atomic, file_hash, short_hash
from ..bundle import CODEC, TRANSFORMER, Bundle, BundleHeader
from ..config import BUNDLE_FILE, renamed

FOLDER, INDEX_FILE = "onnx", "graphs.json"
GRAPHS = BEGIN, CHUNK = "begin.onnx", "chunk.onnx"
WEIGHT_FILES = (CODEC, TRANSFORMER)


class GraphIndex(Document):
    shape: str
    hashes: dict[str, str]


def tensor_table(bundle: Bundle, name: str) -> bytes:
    """The JSON that follows the first 8 bytes of a safetensors file: each tensor's name, type, shape and place."""
    with bundle.open_weights(name) as file:
        return file.read(int.from_bytes(file.read(8), "little"))


def shape_of(bundle: Bundle) -> str:
    """A hash of all that a graph depends on, but for the code."""
    header = bundle.header
    networks = (
        renamed(config.model_dump(mode="json"), header.format < 8) for config in (header.codec, header.transformer)
    )
    configs = header.size, *networks, header.sampler
    tables = [tensor_table(bundle, name).decode() for name in WEIGHT_FILES]
    return short_hash(configs, tables, next(iter(bundle.identities.values())).shape)


def find_graphs(bundle: Bundle) -> Path:
    """The bundle's own, or those in the cache if it has none or is asked for another number of steps."""
    folder = bundle.folder / FOLDER
    if not folder.exists() or bundle.header.sampler != BundleHeader.read(bundle.folder / BUNDLE_FILE).sampler:
        return _cached_graphs(bundle)
    index = GraphIndex.read(folder / INDEX_FILE)
    for name in GRAPHS:
        if not (folder / name).is_file() or file_hash(folder / name) != index.hashes.get(name):
            raise WanToFightError(f"The bundle {bundle.folder} is damaged: {name} is missing or has changed.")
    if index.shape != shape_of(bundle):
        raise WanToFightError(f"{folder} is for another engine. Delete it, and run `wantofight export` on the bundle.")
    return folder


def add_graphs(bundle: Bundle) -> None:
    if (source := find_graphs(bundle)) != bundle.folder / FOLDER:
        with atomic(bundle.folder / FOLDER) as partial:
            shutil.copytree(source, partial)


def _cached_graphs(bundle: Bundle) -> Path:
    code = short_hash([file_hash(path) for path in sorted(Path(__file__).parents[1].rglob("*.py"))])
    folder = user_cache_path("wantofight") / "graphs" / f"{shape_of(bundle)}-{code}"
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            from .export import export_graphs

            with atomic(folder) as partial:
                partial.mkdir()
                export_graphs(bundle, partial)
                hashes = {name: file_hash(partial / name) for name in GRAPHS}
                GraphIndex(shape=shape_of(bundle), hashes=hashes).write(partial / INDEX_FILE)
    return folder
