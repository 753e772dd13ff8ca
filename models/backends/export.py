"""Traces the plain PyTorch path into ONNX: one graph begins a match, and one draws each chunk.

The cache has a fixed size in them, and a mask hides its empty places until the third chunk.
"""

import json
import logging
import sys
import warnings
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
import torch.fx.config
from onnxscript import opset18
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils._pytree import tree_map_only

from ...episodes.keys import CHUNK_FRAMES, ROW
from ..bundle import TRANSFORMER, Bundle
from ..config import CACHED_CHUNKS, CHUNK_LATENTS, current_name
from ..keyboard import HISTORY_ROWS
from ..packing import load_streamer
from ..rolling_cache import RollingCache
from ..streaming import Streamer, StreamState
from .fast import tensors_in
from .graphs import BEGIN, CHUNK, WEIGHT_FILES, tensor_table

_WINDOW = CACHED_CHUNKS * CHUNK_LATENTS


def _flat_state(state: StreamState) -> list[Tensor]:
    """The KV [2 x blocks, 1, 4, tokens, width], which of its places are filled, the recent keys, and the rest."""
    kv = torch.cat([torch.stack(tensors_in(chunk)) for chunk in state.cache.chunks], dim=2)
    empty = _WINDOW - kv.shape[2]
    rest = tensors_in((state.conditioning, state.history))
    return [F.pad(kv, (0, 0, 0, 0, empty, 0)), torch.arange(_WINDOW) >= empty, state.recent_keys, *rest]


def resumer(bundle: Bundle, tensors: int) -> Callable[..., list[Any]]:
    """`Streamer.resume` from and to NumPy, for one match, with its state as the graph of a chunk takes it."""
    streamer = load_streamer(bundle, torch.device("cpu"))

    def resume(frames: Any, keys: Any, identities: Any, seed: int) -> list[Any]:
        state = streamer.resume(torch.tensor(frames), torch.tensor(keys), torch.tensor(identities), [seed])
        flat = _flat_state(state)
        if len(flat) > tensors:
            # Graphs from before format 8 keep the last chunk only for a layered codec.
            del flat[-len(state.history)]
        return [tensor.contiguous().numpy() for tensor in flat]

    return resume


def _next_chunk(streamer: Streamer, like: StreamState, noise: Tensor, keys: Tensor, *state: Tensor) -> list[Tensor]:
    kv, filled, recent, *rest = state
    conditioning, history = tree_map_only(Tensor, lambda _: rest.pop(0), (like.conditioning, like.history))
    cache = RollingCache((tuple((kv[index], kv[index + 1]) for index in range(0, len(kv), 2)),))
    rows, seen = torch.cat([recent, keys], dim=1), torch.cat([filled, filled.new_ones(CHUNK_LATENTS)])
    chunk = streamer.draw(noise[:, None], rows, conditioning, cache, history, seen.expand(CHUNK_LATENTS, -1))
    kv = torch.cat([kv[:, :, CHUNK_LATENTS:], torch.stack(tensors_in(chunk.kv))], dim=2)
    return [chunk.frames, kv, seen[CHUNK_LATENTS:], rows[:, -HISTORY_ROWS:], *tensors_in((conditioning, chunk.history))]


class _Traced(nn.Module):
    def __init__(self, streamer: Streamer, function: Callable[..., list[Tensor]]) -> None:
        super().__init__()
        self.codec, self.transformer, self._function = streamer.codec, streamer.transformer, function

    def forward(self, *inputs: Tensor) -> list[Tensor]:
        return self._function(*inputs)


def _cummax(x: Any, dim: int) -> tuple[Any, Any]:
    """ONNX has none. Each pass doubles how far back it has looked. The indices are never read."""
    length = x.shape[dim]
    for power in range((length - 1).bit_length()):
        earlier: Any = opset18.Constant(value_ints=(np.arange(length) - 2**power).clip(0).tolist())
        x = opset18.Max(x, opset18.Gather(x, earlier, axis=dim))
    return x, opset18.Cast(x, to=onnx.TensorProto.INT64)


def _split_with_sizes(x: Any, split_sizes: Sequence[int], dim: int = 0) -> Any:
    """The exporter's own makes a sequence, which ONNX Runtime has only for some types, and runs slowly."""
    ends = [0, *accumulate(split_sizes)]
    bounds: list[list[Any]] = [[opset18.Constant(value_ints=[n]) for n in (*span, dim)] for span in pairwise(ends)]
    return [opset18.Slice(x, *bound) for bound in bounds]


def _split(x: Any, split_size: int, dim: int = 0) -> Any:
    length = x.shape[dim]
    return _split_with_sizes(x, [min(split_size, length - first) for first in range(0, length, split_size)], dim)


_TRANSLATIONS: dict[Any, Any] = {
    torch.ops.aten.cummax.default: _cummax,
    torch.ops.aten.split.Tensor: _split,
    torch.ops.aten.split_with_sizes.default: _split_with_sizes,
}


def export_graphs(bundle: Bundle, folder: Path) -> None:
    print("Exporting ONNX graphs for engines of this shape, which takes up to a minute.", file=sys.stderr, flush=True)
    streamer, start = load_streamer(bundle, torch.device("cpu")), bundle.cast.starts[0]
    players = np.stack([bundle.identities[player.name] for player in start.players])
    first = [torch.tensor(start.frame[None]), torch.tensor(players[None])]

    def begin(frame: Tensor, identities: Tensor) -> list[Tensor]:
        return _flat_state(streamer.first_state(frame, identities, [0]))

    like = streamer.begin(first[0], first[1], [0])
    state, keys = _flat_state(like), torch.zeros(1, CHUNK_FRAMES, *ROW, dtype=torch.bool)
    names = [f"state_{index}" for index in range(len(state))]
    chunk = _Traced(streamer, lambda *inputs: _next_chunk(streamer, like, *inputs))
    inputs = [streamer.noise([0], 1)[:, 0], keys, *state]
    graphs = {
        BEGIN: trace(_Traced(streamer, begin), first, ["frame", "identities"]),
        CHUNK: trace(chunk, inputs, ["noise", "keys", *names]),
    }
    for name, model in graphs.items():
        _point_at_weights(model, _weights_in(bundle))
        onnx.save(without_notes(model), folder / name)


def trace(
    module: nn.Module, inputs: Sequence[Tensor], names: list[str], outputs: list[str] | None = None
) -> onnx.ModelProto:
    # Their remarks are about torchvision, and about their own insides.
    for library in ("torch.onnx", "onnx_ir"):
        logging.getLogger(library).setLevel(logging.ERROR)
    # Noting each node's line of source takes time, and `without_notes` drops it.
    torch.fx.config.do_not_emit_stack_traces = True
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            module.eval(),
            # The exporter would make one input of two that share their memory.
            tuple(tensor.clone() for tensor in inputs),
            input_names=names,
            output_names=outputs,
            custom_translation_table=_TRANSLATIONS,
            # Its optimiser would fold weights into the graph, and takes twice as long. ONNX Runtime has its own.
            optimize=False,
            verbose=False,
        )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    return model


def _weights_in(bundle: Bundle) -> dict[str, dict[str, object]]:
    """Where each tensor that is not empty lies, by its name in a traced graph."""
    places: dict[str, dict[str, object]] = {}
    for file in WEIGHT_FILES:
        for name, entry in json.loads(table := tensor_table(bundle, file)).items():
            first, end = entry["data_offsets"]
            if end > first:
                place = {"location": file, "offset": 8 + len(table) + first, "length": end - first}
                places[f"{Path(file).stem}.{current_name(name) if file == TRANSFORMER else name}"] = place
    return places


def _point_at_weights(model: onnx.ModelProto, places: dict[str, dict[str, object]]) -> None:
    for constant in model.graph.initializer:
        if constant.name in places:
            constant.ClearField("raw_data")
            constant.data_location = onnx.TensorProto.EXTERNAL
            for key, value in places[constant.name].items():
                constant.external_data.add(key=key, value=str(value))


def without_notes(model: onnx.ModelProto) -> onnx.ModelProto:
    """They hold the paths of the source files, and are most of the size."""
    graph = model.graph
    del graph.value_info[:]
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]
    for node in graph.node:
        node.name = ""
    return model
