"""An engine's graphs as a browser gets them: with their constants folded, and their weights inside.

Folding takes a browser seconds. And onnxruntime-web's optimiser fails on a weight that lies in another file.
"""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from ..models.backends.graphs import GRAPHS, WEIGHT_FILES, find_graphs
from ..models.bundle import Bundle


def folded_graphs(bundle: Bundle) -> dict[str, bytes]:
    # As in `open_session`, it must be set before the import.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    folder, weights = find_graphs(bundle), [(bundle.folder / name).read_bytes() for name in WEIGHT_FILES]
    with TemporaryDirectory() as scratch:
        for name in GRAPHS:
            options = onnxruntime.SessionOptions()
            options.add_external_initializers_from_files_in_memory(WEIGHT_FILES, weights, list(map(len, weights)))
            # Higher levels write operators that another version, or WebGPU, may not have.
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
            options.optimized_model_filepath, options.log_severity_level = str(Path(scratch, name)), 3
            onnxruntime.InferenceSession((folder / name).read_bytes(), options, ["CPUExecutionProvider"])
        return {name: Path(scratch, name).read_bytes() for name in GRAPHS}
