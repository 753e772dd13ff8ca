"""Times one match's chunks with a full cache, from keys on the host to frames on the host."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import median

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from ...episodes.frames import Size
from ...episodes.keys import CHUNK_FRAMES, PLAYERS, ROW
from ...models.building import new_transformer
from ...models.codecs.building import new_codec
from ...models.codecs.config import CodecConfig
from ...models.config import CACHED_CHUNKS, CHUNK_LATENTS
from ...models.rolling_cache import RollingCache, join
from ...models.streaming import Streamer, StreamState
from ...models.transformer import Transformer
from ...models.transformer_config import SamplerConfig, TransformerConfig
from .meter import Row, peak_gb, seconds


@dataclass(frozen=True)
class Shape:
    """All that decides an engine's cost but its decoder."""

    size: Size
    transformer: TransformerConfig
    sampler: SamplerConfig
    codec: CodecConfig
    identity: tuple[int, int]
    """A portrait's tokens, and their width."""

    def new_transformer(self) -> Transformer:
        model = new_transformer(self.transformer, self.codec, self.size, self.identity[1])
        # A head of zeros would hide every difference between two paths.
        for layer in model.tokens.children():
            if isinstance(layer, nn.Linear):
                layer.reset_parameters()
        return model


def first_state(streamer: Streamer, shape: Shape) -> StreamState:
    generator, device = torch.Generator("cpu").manual_seed(0), streamer.codec.device
    frame = torch.randint(256, (1, *shape.size[::-1], 3), generator=generator, dtype=torch.uint8, device="cpu")
    identities = torch.randn(1, PLAYERS, *shape.identity, generator=generator, device="cpu")
    return streamer.begin(frame.to(device), identities.to(device), [0])


def steady_state(streamer: Streamer, shape: Shape) -> StreamState:
    """The first frame stands in for two chunks, which spares a CPU the minutes that drawing them takes."""
    state = first_state(streamer, shape)
    chunk = tuple(join([block] * CHUNK_LATENTS) for block in state.cache.chunks[0])
    return replace(state, cache=RollingCache((chunk,) * CACHED_CHUNKS))


def operations(shape: Shape, codec: CodecConfig) -> int:
    """In a chunk's matrix products, convolutions and attention, counted on the meta device."""
    with torch.device("meta"):
        streamer = Streamer(new_codec(codec, shape.size), shape.new_transformer(), shape.sampler)
    state = steady_state(streamer, shape)
    with FlopCounterMode(display=False) as counter:
        streamer.advance(state, state.recent_keys)
    return int(counter.get_total_flops())


class Player:
    """Draws the next chunk each time that it is called."""

    def __init__(self, streamer: Streamer, state: StreamState) -> None:
        self._streamer, self.state = streamer, state

    def __call__(self) -> Tensor:
        keys = torch.rand(1, CHUNK_FRAMES, *ROW, generator=torch.Generator().manual_seed(self.state.chunk)) < 0.2
        frames, self.state = self._streamer.advance(self.state, keys.to(self._streamer.codec.device))
        return frames.cpu()


def time_chunks(draw: Callable[[], object], chunks: int, device: torch.device) -> Row:
    # Kernels are chosen on a GPU's first calls. A CPU has nothing to warm up that is worth a chunk's minutes.
    for _ in range(2 * (device.type != "cpu")):
        draw()
    times = [seconds(draw, device) for _ in range(chunks)]
    return {
        "frames_per_second": CHUNK_FRAMES * chunks / sum(times),
        "median_chunk_ms": 1000 * median(times),
        "worst_chunk_ms": 1000 * max(times),
        "peak_memory_gb": peak_gb(device),
    }
