"""python -m ops.export_graph [BUNDLE]: write the graph that plays engines of that shape on a CPU."""

from itertools import accumulate
from pathlib import Path
from typing import Annotated, Any

import onnx
import torch
import typer
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from wantofight.episodes.keys import CHUNK_FRAMES
from wantofight.flows.tracking.engines import SHIPPED
from wantofight.models.bundle import Bundle
from wantofight.models.config import CACHED_CHUNKS
from wantofight.models.engine import StreamingEngine
from wantofight.models.graph import GRAPHS, WEIGHTS, graph_name, inputs_of, tensors_in, weights_of
from wantofight.models.rolling_cache import RollingCache
from wantofight.models.streaming import Streamer


class _Chunk(nn.Module):
    def __init__(self, streamer: Streamer) -> None:
        super().__init__()
        self.codec, self.transformer, self._draw = streamer.codec, streamer.transformer, streamer.draw

    def forward(self, noise: Tensor, rows: Tensor, conditioning: Any, chunks: Any, history: Any) -> list[Tensor]:
        return tensors_in(self._draw(noise, rows, conditioning, RollingCache(chunks), history))


class _Weightless(nn.Module):
    """The weights are inputs, after the chunk's own, so that the exporter folds none of them into the graph."""

    def __init__(self, streamer: Streamer, example: tuple[Any, ...]) -> None:
        super().__init__()
        # In a tuple, the networks are no part of this module.
        self._hidden, self._names = (_Chunk(streamer), example), list(weights_of(streamer))

    def forward(self, *tensors: Tensor) -> Any:
        (chunk, example), left = self._hidden, iter(tensors)
        inputs = tree_map_only(Tensor, lambda _: next(left), example)
        return torch.func.functional_call(chunk, dict(zip(self._names, left, strict=True)), inputs)


def export(bundle: Bundle, folder: Path) -> Path:
    streamer, weights = bundle.streamer, list(weights_of(bundle.streamer).values())
    state = StreamingEngine(bundle).start(bundle.cast.starts[0]).snapshot()
    for _ in range(CACHED_CHUNKS):
        _, state = streamer.advance(state, state.recent_keys[:, :CHUNK_FRAMES])
    example = inputs_of(streamer, state, torch.cat([state.recent_keys, state.recent_keys[:, :CHUNK_FRAMES]], dim=1))
    # The exporter would make one input of two that share their memory.
    tensors = tuple(own.clone() for own in (*tensors_in(example), *weights))
    program = torch.onnx.export(_Weightless(streamer, example).eval(), tensors, verbose=False)
    assert program is not None
    model = program.model_proto
    _point_at_weights(model.graph, weights)
    # These notes hold the paths of the source files, and are most of the size.
    del model.graph.value_info[:]
    for part in (model.graph, *model.graph.node, *model.graph.input, *model.graph.output, *model.graph.initializer):
        del part.metadata_props[:]
    onnx.save(model, path := folder / graph_name(streamer))
    return path


def _point_at_weights(graph: onnx.GraphProto, weights: list[Tensor]) -> None:
    """Turn the last inputs into constants whose bytes lie outside the graph."""
    used, offsets = {name for node in graph.node for name in node.input}, accumulate(own.nbytes for own in weights)
    for place, weight, end in zip(graph.input[-len(weights) :], weights, offsets, strict=True):
        if place.name in used:
            constant = graph.initializer.add(name=place.name, data_type=place.type.tensor_type.elem_type)
            constant.dims.extend(weight.shape)
            constant.data_location = onnx.TensorProto.EXTERNAL
            for key, value in {"location": WEIGHTS, "offset": end - weight.nbytes, "length": weight.nbytes}.items():
                constant.external_data.add(key=key, value=str(value))
    del graph.input[-len(weights) :]


def main(bundle: Annotated[Path, typer.Argument()] = SHIPPED, folder: Path = GRAPHS) -> None:
    print(export(Bundle.load(bundle, torch.device("cpu")), folder))


if __name__ == "__main__":
    typer.run(main)
