"""Generation one chunk at a time (paper, 3.2.1), as pure functions from one state to the next."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..episodes.keys import CHUNK_FRAMES, Key
from .codecs.interface import History, VideoCodec
from .config import CHUNK_LATENTS
from .keyboard import HISTORY_ROWS, clip_key_windows, key_windows
from .layout import Layout
from .noise import chunk_noise
from .rolling_cache import KV, RollingCache
from .schedule import add_noise, next_input
from .tokens import Prediction
from .transformer import Conditioning, Transformer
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
    """The last chunk's latents, and then what the decoder keeps."""

    @property
    def chunk(self) -> int:
        """The first match's."""
        return self.chunks[0]

    def after(self, rows: Tensor, kv: tuple[KV, ...], history: History) -> "StreamState":
        """One chunk on, of which `rows` end with the keys."""
        chunks, recent = tuple(chunk + 1 for chunk in self.chunks), rows[:, -HISTORY_ROWS:]
        return replace(self, chunks=chunks, cache=self.cache.push(kv), recent_keys=recent, history=history)


class Chunk(NamedTuple):
    frames: Tensor
    kv: tuple[KV, ...]
    history: History


def for_each_latent(chunk: Tensor, latents: int = CHUNK_LATENTS) -> Tensor:
    """A chunk [B, 2, C, h, w] as the `previous` of that many latents."""
    return chunk[:, None].expand(-1, latents, -1, -1, -1, -1)


def sample_chunk(
    model: Transformer,
    sampler: SamplerConfig,
    noise: Tensor,
    windows: Tensor,
    conditioning: Tensor | tuple[Conditioning, ...],
    cache: RollingCache,
    previous: Tensor,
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

    @torch.inference_mode()
    def resume(self, frames: Tensor, keys: Tensor, identities: Tensor, seeds: Sequence[int]) -> StreamState:
        """The state had it drawn `frames` [B, 1 + 8n, H, W, 3] itself, from the first and `keys` [B, 8n, players, 8].

        As in teacher forcing, each real chunk goes into the cache at the noise level of the cached step.
        """
        latents, step = self.codec.encode(frames, identities), self.sampler.cached_step
        state, layout = self._from_latent(latents[:, :1], identities, seeds), Layout(torch.arange(CHUNK_LATENTS))
        for chunk in range(keys.shape[1] // CHUNK_FRAMES):
            clean = latents[:, 1:].narrow(1, chunk * CHUNK_LATENTS, CHUNK_LATENTS)
            rows = torch.cat([state.recent_keys, keys.narrow(1, chunk * CHUNK_FRAMES, CHUNK_FRAMES)], dim=1)
            levels = clean.new_full(clean.shape[:2], self.sampler.levels[step])
            noisy = add_noise(clean, self.noise(seeds, state.chunks)[step].to(clean.device), levels)
            previous = for_each_latent(state.history[0])
            seen = self.transformer(noisy, levels, key_windows(rows), state.conditioning, layout, state.cache, previous)
            state = state.after(rows, seen.kv, (clean, *self.codec.stream_some(clean, state.history[1:], [0])[1]))
        return state

    def first_state(self, frames: Tensor, identities: Tensor, seeds: Sequence[int]) -> StreamState:
        """As `begin`, outside inference mode, which the exporter cannot trace."""
        return self._from_latent(self.codec.encode(frames[:, None], identities), identities, seeds)

    def _from_latent(self, latent: Tensor, identities: Tensor, seeds: Sequence[int]) -> StreamState:
        conditioning = self.transformer.remember(identities)
        no_keys = latent.new_zeros(len(latent), HISTORY_ROWS, identities.shape[1], len(Key), dtype=torch.bool)
        levels, windows = latent.new_zeros(len(latent), 1), clip_key_windows(no_keys[:, :0])
        history = latent.repeat(1, CHUNK_LATENTS, 1, 1, 1), *self.codec.begin(latent, identities)
        previous = for_each_latent(history[0], 1)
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
        return drawn.frames, state.after(rows, drawn.kv, drawn.history)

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
        windows, previous = key_windows(rows), for_each_latent(history[0])
        clean, cached, _ = sample_chunk(
            self.transformer, self.sampler, noise, windows, conditioning, cache, previous, visible
        )
        codec, kept = self.codec, history[1:]
        frames, kept = codec.stream(clean, kept) if shown is None else codec.stream_some(clean, kept, shown)
        return Chunk(frames, cached, (clean, *kept))

    def noise(self, seeds: Sequence[int], chunk: int | Sequence[int]) -> Tensor:
        """On the host: [steps, B, 2, C, h, w]. `chunk` is one number, or one for each seed."""
        shape = (len(self.sampler.levels), CHUNK_LATENTS, *self.codec.latent_shape)
        draws = zip(seeds, [chunk] * len(seeds) if isinstance(chunk, int) else chunk, strict=True)
        return torch.from_numpy(np.stack([chunk_noise(*draw, shape) for draw in draws], axis=1))

    def _draw(self, state: StreamState, rows: Tensor, shown: Sequence[int] | None) -> Chunk:
        noise = self.noise(state.seeds, state.chunks).to(rows.device)
        return self.draw(noise, rows, state.conditioning, state.cache, state.history, shown=shown)
