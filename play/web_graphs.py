"""An engine's graphs as a browser gets them: with their constants folded, and their weights inside.

Folding takes a browser seconds. And onnxruntime-web's optimiser fails on a weight that lies in another file.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from ..models.backends.graphs import GRAPHS, WEIGHT_FILES, find_graphs
from ..models.backends.onnx_runtime import open_session
from ..models.bundle import Bundle

_BLOCK = 8192


def folded_graphs(bundle: Bundle) -> dict[str, bytes]:
    folder, weights = find_graphs(bundle), {name: bundle.read_weights(name) for name in WEIGHT_FILES}
    with TemporaryDirectory() as scratch:
        for name in GRAPHS:
            open_session(folder / name, weights, folded=Path(scratch, name))
        return {name: Path(scratch, name).read_bytes() for name in GRAPHS}


def without_shared(graph: bytes, other: bytes) -> tuple[bytes, list[list[int]]]:
    """`graph` with zeros where it has the same weights as `other`, and the copies that bring them back.

    A copy is its place in `graph`, its place in `other` and its length.
    """
    rest, copies, follows = bytearray(graph), list[list[int]](), 0
    for source in range(0, len(other) - _BLOCK, _BLOCK):
        block = other[source : source + _BLOCK]
        if copies and sum(copies[-1][1:]) == source and graph.startswith(block, follows):
            place, copies[-1][2] = follows, copies[-1][2] + _BLOCK
        elif (place := graph.find(block)) >= 0:
            copies.append([place, source, _BLOCK])
        else:
            continue
        rest[place : (follows := place + _BLOCK)] = bytes(_BLOCK)
    return bytes(rest), copies
