"""An engine's graphs as a browser gets them: with their constants folded, and their weights inside.

Folding takes a browser seconds. And onnxruntime-web's optimiser fails on a weight that lies in another file.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from ..models.backends.graphs import GRAPHS, WEIGHT_FILES, find_graphs
from ..models.backends.onnx_runtime import open_session
from ..models.bundle import Bundle


def folded_graphs(bundle: Bundle) -> dict[str, bytes]:
    folder, weights = find_graphs(bundle), {name: bundle.read_weights(name) for name in WEIGHT_FILES}
    with TemporaryDirectory() as scratch:
        for name in GRAPHS:
            open_session(folder / name, weights, folded=Path(scratch, name))
        return {name: Path(scratch, name).read_bytes() for name in GRAPHS}
