"""One match on a CPU through ONNX Runtime. A small engine's time goes on starting thousands of tiny operations.

A graph is the plain path's `draw` on a full cache. It holds no weights, so it serves every engine of its shape.
`ops/export_graph.py` writes them.
"""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map_only

from ..episodes.stored import short_hash
from .config import CACHED_CHUNKS, CHUNK_LATENTS
from .streaming import Chunk, Streamer, StreamState

GRAPHS, WEIGHTS = Path(__file__).parent / "graphs", "weights"


def weights_of(streamer: Streamer) -> dict[str, Tensor]:
    """A graph finds them as the bytes of all, in this order."""
    return nn.ModuleDict({"codec": streamer.codec, "transformer": streamer.transformer}).state_dict()


def graph_name(streamer: Streamer) -> str:
    shapes = [(name, own.shape, str(own.dtype)) for name, own in weights_of(streamer).items()]
    configs = streamer.codec.size, streamer.codec.config, streamer.transformer.config, streamer.sampler
    return f"{short_hash(configs, shapes)}.onnx"


def inputs_of(streamer: Streamer, state: StreamState, rows: Tensor) -> tuple[Any, ...]:
    return streamer.noise(state.seeds, state.chunk), rows, state.conditioning, state.cache.chunks, state.history


def tensors_in(nested: object) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(nested) if isinstance(leaf, Tensor)]


@dataclass(frozen=True)
class GraphStreamer(Streamer):
    """Batches, and the chunks before the cache is full, take the plain path."""

    session: Any

    def _draw(self, state: StreamState, rows: Tensor) -> Chunk:
        if len(state.seeds) > 1 or state.cache.latents < CACHED_CHUNKS * CHUNK_LATENTS:
            return super()._draw(state, rows)
        tensors = tensors_in(inputs_of(self, state, rows))
        feed = {place.name: own.numpy() for place, own in zip(self.session.get_inputs(), tensors, strict=True)}
        frames, *rest = map(torch.from_numpy, self.session.run(None, feed))
        return Chunk(frames, *tree_map_only(Tensor, lambda _: rest.pop(0), (state.cache.chunks[-1], state.history)))


def with_graph(streamer: Streamer, folder: Path = GRAPHS) -> Streamer:
    """`streamer` itself, unless it is on a CPU and `folder` has a graph of its shape."""
    if streamer.codec.device.type != "cpu" or not (graph := folder / graph_name(streamer)).exists():
        return streamer
    # Once it is imported, it is too late to stop all that it reports to its makers.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    data = b"".join(own.numpy().tobytes() for own in weights_of(streamer).values())
    options.add_external_initializers_from_files_in_memory([WEIGHTS], [data], [len(data)])
    # One is enough for rollback, and the browser needs the rest.
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph.read_bytes(), options, ["CPUExecutionProvider"])
    return GraphStreamer(streamer.codec, streamer.transformer, streamer.sampler, session)
