"""The fast path for one match: the plain path's `draw` on preallocated tensors, with compiled blocks and decoder.

On CUDA a whole chunk is one graph. A state is copied in and out, so snapshots are those of the plain path.
"""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from threading import Lock
from typing import TypeVar, cast

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from ...episodes.errors import WanToFightError
from ...episodes.keys import CHUNK_FRAMES
from ..config import CACHED_CHUNKS, CHUNK_LATENTS
from ..rolling_cache import RollingCache
from ..streaming import Chunk, Streamer, StreamState

Nested = TypeVar("Nested")
Network = TypeVar("Network", bound=nn.Module)
_WINDOW = CACHED_CHUNKS * CHUNK_LATENTS
_ATTENTION = [SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
# A block is compiled with and without an injection site, for each fill of the cache, and for each engine loaded.
_COMPILATIONS = 64


@dataclass(frozen=True)
class FastStreamer(Streamer):
    """Batches take the plain path, since every size would be compiled again."""

    _programs: list["_Program"] = field(default_factory=list, init=False)
    _lock: Lock = field(default_factory=Lock, init=False)

    @torch.inference_mode()
    def warm_up(self, state: StreamState) -> None:
        """Compile and capture all that a match needs, from the state at its start."""
        try:
            for _ in range(CACHED_CHUNKS + 1):
                _, state = self.advance(state, state.recent_keys[:, :CHUNK_FRAMES])
        except torch._dynamo.exc.TorchDynamoException as error:
            raise WanToFightError(
                f"The fast path could not be compiled: {str(error).strip().splitlines()[0]} "
                "It needs a C++ compiler, and Triton for a GPU. The plain path needs neither."
            ) from error

    def _draw(self, state: StreamState, rows: Tensor, shown: Sequence[int] | None) -> Chunk:
        if len(state.seeds) > 1:
            return super()._draw(state, rows, shown)
        with self._lock:
            noise = self.noise(state.seeds, state.chunk)
            if not self._programs:
                self._programs.append(_Program(self, state, noise, rows))
            drawn = self._programs[0].run(state, noise, rows)
        # The device is busy with this chunk, so the next one's noise is drawn for free.
        self.noise(state.seeds, state.chunk + 1)
        return drawn if shown is None else drawn._replace(frames=drawn.frames[:, list(shown)])


class _Program:
    def __init__(self, plain: Streamer, state: StreamState, noise: Tensor, rows: Tensor) -> None:
        self._streamer = Streamer(_sharing_weights(plain.codec), _sharing_weights(plain.transformer), plain.sampler)
        decoders = [module for name, module in self._streamer.codec.named_children() if name == "decoder"]
        for module in (*self._streamer.transformer.blocks, *decoders):
            module.compile(fullgraph=True, dynamic=False)

        def room(latents: int) -> tuple[tuple[Tensor, Tensor], ...]:
            like = state.cache.chunks[0][0][0]
            blocks = like.new_zeros(len(state.cache.chunks[0]), 2, 1, latents, *like.shape[2:])
            return tuple((kv[0], kv[1]) for kv in blocks)

        self._noise, self._rows, self._cache = noise.to(rows.device, copy=True), rows.clone(), room(_WINDOW)
        self._conditioning, self._conditioning_from, self._history = (
            _cloned(state.conditioning),
            state.conditioning,
            _cloned(state.history),
        )
        frames = rows.new_zeros(1, CHUNK_FRAMES, *plain.codec.size[::-1], 3, dtype=torch.uint8)
        self._drawn = Chunk(frames, room(CHUNK_LATENTS), _cloned(state.history))
        self._by_fill: dict[int, Callable[[], None]] = {}
        self._pool = torch.cuda.graph_pool_handle() if rows.is_cuda else None

    def run(self, state: StreamState, noise: Tensor, rows: Tensor) -> Chunk:
        if state.conditioning is not self._conditioning_from:
            _copy(self._conditioning, state.conditioning)
            self._conditioning_from = state.conditioning
        _copy((self._noise, self._rows, self._history), (noise, rows, state.history))
        filled = 0
        for chunk in state.cache.chunks:
            first, filled = filled, filled + chunk[0][0].shape[1]
            _copy(self._latents(first, filled), chunk)
        # The cache holds 1, then 3 and then always 4 latents. A program for each spares attention a mask.
        if filled not in self._by_fill:
            self._by_fill[filled] = self._captured(partial(self._work, filled))
        self._by_fill[filled]()
        return _cloned(self._drawn)

    def _latents(self, first: int, last: int) -> tuple[tuple[Tensor, Tensor], ...]:
        return tuple((k[:, first:last], v[:, first:last]) for k, v in self._cache)

    def _work(self, filled: int) -> None:
        cache = RollingCache((self._latents(0, filled),))
        with sdpa_kernel(_ATTENTION, set_priority=True), torch._dynamo.config.patch(recompile_limit=_COMPILATIONS):
            _copy(self._drawn, self._streamer.draw(self._noise, self._rows, self._conditioning, cache, self._history))

    def _captured(self, work: Callable[[], None]) -> Callable[[], None]:
        if self._pool is None:
            return work
        # Compiling and choosing kernels must be over before the capture, and happen on another stream.
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()  # type: ignore[no-untyped-call]
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            work()
            work()
        torch.cuda.current_stream().wait_stream(stream)
        with torch.cuda.graph(graph, pool=self._pool):
            work()
        return graph.replay


def _sharing_weights(network: Network) -> Network:
    return deepcopy(network, {id(tensor): tensor for tensor in (*network.parameters(), *network.buffers())})


def tensors_in(nested: object) -> list[Tensor]:
    return [leaf for leaf in torch.utils._pytree.tree_leaves(nested) if isinstance(leaf, Tensor)]


def _copy(target: object, source: object) -> None:
    for room, tensor in zip(tensors_in(target), tensors_in(source), strict=True):
        room.copy_(tensor)


def _cloned(nested: Nested) -> Nested:
    return cast(Nested, torch.utils._pytree.tree_map_only(Tensor, Tensor.clone, nested))
