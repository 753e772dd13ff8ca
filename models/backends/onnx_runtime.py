"""Matches through ONNX Runtime, each on one core. In PyTorch, a small engine's time goes on starting operations."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...episodes.frames import Frames
from ...episodes.keys import Keys
from ..bundle import Bundle
from ..noise import chunk_noise
from .graphs import GRAPHS, WEIGHT_FILES, find_graphs


def open_session(graph: Path, weights: Mapping[str, bytes] | None = None, folded: Path | None = None) -> Any:
    """`weights` are the files that the graph names as its external data.

    `folded` is where to write the graph with its constants folded and its weights inside.
    """
    # Once it is imported, it is too late to stop all that it reports to its makers.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    if weights:
        contents = list(weights.values())
        options.add_external_initializers_from_files_in_memory(list(weights), contents, list(map(len, contents)))
    # One thread is enough for rollback, and the browser needs the rest.
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    if folded is not None:
        # Higher levels write operators that another version, or WebGPU, may not have.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(folded)
    return onnxruntime.InferenceSession(graph.read_bytes(), options, ["CPUExecutionProvider"])


class _MatchState(NamedTuple):
    seed: int
    chunk: int
    tensors: list[NDArray[Any]]


class OnnxBackend:
    name = "onnx"
    state_type: type = list

    def __init__(self, bundle: Bundle) -> None:
        folder, weights = find_graphs(bundle), {name: (bundle.folder / name).read_bytes() for name in WEIGHT_FILES}
        self._begin, self._chunk = (open_session(folder / name, weights) for name in GRAPHS)
        self._names = [place.name for place in self._chunk.get_inputs()]
        self._noise_shape = tuple(self._chunk.get_inputs()[0].shape)

    def begin(self, frames: Frames, identities: NDArray[np.float32], seeds: Sequence[int]) -> list[_MatchState]:
        return [
            _MatchState(seed, 1, self._begin.run(None, {"frame": frame[None], "identities": players[None]}))
            for frame, players, seed in zip(frames, identities, seeds, strict=True)
        ]

    def advance(
        self, state: list[_MatchState], keys: Keys, shown: Sequence[int] | None = None
    ) -> tuple[Frames, list[_MatchState]]:
        if len(state) == 1:
            drawn = [self._advance(state[0], keys[0])]
        else:
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                drawn = list(pool.map(self._advance, state, keys))
        wanted = slice(None) if shown is None else list(shown)
        return np.concatenate([frames[:, wanted] for frames, _ in drawn]), [after for _, after in drawn]

    def branch(self, state: list[_MatchState], slot: int, seeds: Sequence[int | None]) -> list[_MatchState]:
        return [state[slot] if seed is None else state[slot]._replace(seed=seed) for seed in seeds]

    def put(self, state: list[_MatchState], slot: int, single: list[_MatchState]) -> list[_MatchState]:
        return [*state[:slot], *single, *state[slot + 1 :]]

    def _advance(self, state: _MatchState, keys: Keys) -> tuple[Frames, _MatchState]:
        inputs = chunk_noise(state.seed, state.chunk, self._noise_shape), keys[None], *state.tensors
        frames, *tensors = self._chunk.run(None, dict(zip(self._names, inputs, strict=True)))
        return frames, _MatchState(state.seed, state.chunk + 1, tensors)
