"""Generation one chunk at a time (paper, 3.2.1), as pure functions from one state to the next."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..episodes.keys import Key
from .codecs.interface import History, VideoCodec
from .config import CHUNK_LATENTS
from .keyboard import HISTORY_ROWS, clip_key_windows, key_windows
from .layout import Layout
from .noise import chunk_noise
from .rolling_cache import KV, RollingCache
from .schedule import next_input
from .transformer import Conditioning, Prediction, Transformer
from .transformer_config import SamplerConfig


@dataclass(frozen=True)
class StreamState:
    """All that a batch of matches carries from one chunk to the next."""

    seeds: tuple[int, ...]
    conditioning: tuple[Conditioning, ...]
    chunks: tuple[int, ...]
    """The number of each match's next chunk."""
    cache: RollingCache
    recent_keys: Tensor
    history: History

    @property
    def chunk(self) -> int:
        """The first match's."""
        return self.chunks[0]


class Chunk(NamedTuple):
    frames: Tensor
    kv: tuple[KV, ...]
    history: History


def for_each_latent(chunk: Tensor | None, latents: int = CHUNK_LATENTS) -> Tensor | None:
    """A chunk [B, 2, C, h, w] as the `previous` of that many latents."""
    return None if chunk is None else chunk[:, None].expand(-1, latents, -1, -1, -1, -1)


def sample_chunk(
    model: Transformer,
    sampler: SamplerConfig,
    noise: Tensor,
    windows: Tensor,
    conditioning: Tensor | tuple[Conditioning, ...],
    cache: RollingCache,
    previous: Tensor | None = None,
    visible: Tensor | None = None,
) -> Prediction:
    """A chunk's latents after all the steps, with the KV of the cached step."""
    noisy, layout = noise[0], Layout(torch.arange(CHUNK_LATENTS, device=noise.device), visible)
    for step, level in enumerate(sampler.levels):
        levels = noisy.new_full(noisy.shape[:2], level)
        clean, kv, _ = model(noisy, levels, windows, conditioning, layout, cache, previous)
        if step == sampler.cached_step:
            cached = kv
        if step + 1 < len(sampler.levels):
            noisy = next_input(sampler, step, noisy, clean, noise[step + 1])
    return Prediction(clean, cached)


@dataclass(frozen=True)
class Streamer:
    codec: VideoCodec
    transformer: Transformer
    sampler: SamplerConfig

    @torch.inference_mode()
    def begin(self, frames: Tensor, identities: Tensor, seeds: Sequence[int]) -> StreamState:
        """Start from uint8 `frames` [B, H, W, 3] and `identities` [B, players, N, width]."""
        return self.first_state(frames, identities, seeds)

    def first_state(self, frames: Tensor, identities: Tensor, seeds: Sequence[int]) -> StreamState:
        """As `begin`, outside inference mode, which the exporter cannot trace."""
        latent, conditioning = self.codec.encode(frames[:, None], identities), self.transformer.remember(identities)
        no_keys = latent.new_zeros(len(frames), HISTORY_ROWS, identities.shape[1], len(Key), dtype=torch.bool)
        levels, windows = latent.new_zeros(len(frames), 1), clip_key_windows(no_keys[:, :0])
        history = self.codec.begin(latent, identities)
        previous = for_each_latent(self.codec.last_chunk(history), 1)
        first = self.transformer(latent, levels, windows, conditioning, Layout(torch.arange(1)), previous=previous)
        cache = RollingCache().push(first.kv)
        return StreamState(tuple(seeds), conditioning, (1,) * len(seeds), cache, no_keys, history)

    @torch.inference_mode()
    def advance(
        self, state: StreamState, keys: Tensor, shown: Sequence[int] | None = None
    ) -> tuple[Tensor, StreamState]:
        """Turn `keys` [B, 8, players, 8] into uint8 frames [B, 8, H, W, 3] and the state after them.

        `shown` asks for only those of the frames.
        """
        rows = torch.cat([state.recent_keys, keys], dim=1)
        drawn = self._draw(state, rows, shown)
        cache, recent = state.cache.push(drawn.kv), rows[:, -HISTORY_ROWS:]
        chunks = tuple(chunk + 1 for chunk in state.chunks)
        return drawn.frames, replace(state, chunks=chunks, cache=cache, recent_keys=recent, history=drawn.history)

    def draw(
        self,
        noise: Tensor,
        rows: Tensor,
        conditioning: tuple[Conditioning, ...],
        cache: RollingCache,
        history: History,
        visible: Tensor | None = None,
        shown: Sequence[int] | None = None,
    ) -> Chunk:
        """All of a chunk's work on the device, decoding included. Nothing in it reads from the host or waits for it.

        `noise` is [steps, B, 2, C, h, w], and `rows` [B, 16, players, 8] has the last chunk's keys and this one's.
        `visible` [2, cached latents + 2] hides a cache's empty places.
        """
        windows, previous = key_windows(rows), for_each_latent(self.codec.last_chunk(history))
        clean, cached, _ = sample_chunk(
            self.transformer, self.sampler, noise, windows, conditioning, cache, previous, visible
        )
        codec = self.codec
        frames, history = codec.stream(clean, history) if shown is None else codec.stream_some(clean, history, shown)
        return Chunk(frames, cached, history)

    def noise(self, seeds: Sequence[int], chunk: int | Sequence[int]) -> Tensor:
        """On the host: [steps, B, 2, C, h, w]. `chunk` is one number, or one for each seed."""
        shape = (len(self.sampler.levels), CHUNK_LATENTS, *self.codec.latent_shape)
        draws = zip(seeds, [chunk] * len(seeds) if isinstance(chunk, int) else chunk, strict=True)
        return torch.from_numpy(np.stack([chunk_noise(*draw, shape) for draw in draws], axis=1))

    def _draw(self, state: StreamState, rows: Tensor, shown: Sequence[int] | None) -> Chunk:
        noise = self.noise(state.seeds, state.chunks).to(rows.device)
        return self.draw(noise, rows, state.conditioning, state.cache, state.history, shown=shown)
