"""Matches through ONNX Runtime, each on one core. In PyTorch, a small engine's time goes on starting operations."""

import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...episodes.errors import WanToFightError
from ...episodes.frames import Frames
from ...episodes.keys import CHUNK_FRAMES, Keys
from ..bundle import Bundle
from ..codecs.layered.config import GraphsOnlyConfig
from ..noise import chunk_noise
from .graphs import GRAPHS, WEIGHT_FILES, find_graphs
from .interface import MatchState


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


class OnnxBackend:
    name = "onnx"

    def __init__(self, bundle: Bundle) -> None:
        folder, weights = find_graphs(bundle), {name: bundle.read_weights(name) for name in WEIGHT_FILES}
        self._begin, self._chunk = (open_session(folder / name, weights) for name in GRAPHS)
        self._names = [place.name for place in self._chunk.get_inputs()]
        self._bundle, self._noise_shape = bundle, tuple(self._chunk.get_inputs()[0].shape)

    def begin(
        self, frames: Frames, keys: Keys, identities: NDArray[np.float32], seeds: Sequence[int]
    ) -> list[MatchState]:
        states = []
        for clip, rows, players, seed in zip(frames, keys, identities, seeds, strict=True):
            if len(rows):
                tensors = self._resume(clip[None], rows[None], players[None], seed)
            else:
                tensors = self._begin.run(None, {"frame": clip, "identities": players[None]})
            states.append(MatchState(seed, 1 + len(rows) // CHUNK_FRAMES, tensors))
        return states

    def advance(
        self, matches: Sequence[MatchState], keys: Keys, shown: Sequence[int] | None = None
    ) -> tuple[Frames, list[MatchState]]:
        if len(matches) == 1:
            drawn = [self._advance(matches[0], keys[0])]
        else:
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                drawn = list(pool.map(self._advance, matches, keys))
        wanted = slice(None) if shown is None else list(shown)
        return np.concatenate([frames[:, wanted] for frames, _ in drawn]), [after for _, after in drawn]

    @cached_property
    def _resume(self) -> Callable[[Frames, Keys, NDArray[np.float32], int], list[NDArray[Any]]]:
        """The graphs encode only one frame, so PyTorch reads a past, and they play on from the state that it gives."""
        if isinstance(self._bundle.header.codec, GraphsOnlyConfig):
            raise WanToFightError(
                "This engine has only its ONNX graphs, which begin from one frame, so it cannot take past frames and "
                "keys. The packaged engines can, and so can any that `wantofight run` trains now."
            )
        try:
            from .export import resumer
        except ModuleNotFoundError as error:
            raise WanToFightError(
                f"A start with a past needs {error.name}, which is not installed. Run `pip install .` in the checkout."
            ) from None
        return resumer(self._bundle, len(self._begin.get_outputs()))

    def _advance(self, state: MatchState, keys: Keys) -> tuple[Frames, MatchState]:
        inputs = chunk_noise(state.seed, state.chunk, self._noise_shape), keys[None], *state.tensors
        frames, *tensors = self._chunk.run(None, dict(zip(self._names, inputs, strict=True)))
        return frames, MatchState(state.seed, state.chunk + 1, tensors)
