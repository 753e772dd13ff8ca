"""Generation one chunk at a time (paper, 3.2.1), as pure functions from one state to the next."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..episodes.keys import ROW
from .codec import Codec
from .config import CHUNK_LATENTS, SamplerConfig
from .keyboard import HISTORY_ROWS, clip_key_windows, key_windows
from .layout import Layout
from .rolling_cache import RollingCache
from .schedule import next_input
from .transformer import Transformer


@dataclass(frozen=True)
class StreamState:
    """All that a batch of matches carries from one chunk to the next."""

    seeds: tuple[int, ...]
    identities: Tensor
    chunk: int
    cache: RollingCache
    recent_keys: Tensor
    last_latent: Tensor


@dataclass(frozen=True)
class Streamer:
    codec: Codec
    transformer: Transformer
    sampler: SamplerConfig

    @torch.inference_mode()
    def begin(self, frames: Tensor, identities: Tensor, seeds: Sequence[int]) -> StreamState:
        """Start from uint8 `frames` [B, H, W, 3] and `identities` [B, players, N, width]."""
        latent = self.codec.encode(frames[:, None])
        no_keys = torch.zeros(len(frames), HISTORY_ROWS, *ROW, dtype=torch.bool, device=frames.device)
        levels, windows = latent.new_zeros(len(frames), 1), clip_key_windows(no_keys[:, :0])
        first = self.transformer(latent, levels, windows, identities, Layout(torch.arange(1)))
        return StreamState(tuple(seeds), identities, 1, RollingCache().push(first.keys_values), no_keys, latent)

    @torch.inference_mode()
    def advance(self, state: StreamState, keys: Tensor) -> tuple[Tensor, StreamState]:
        """Turn `keys` [B, 8, players, 8] into uint8 frames [B, 8, H, W, 3] and the state after them."""
        rows = torch.cat([state.recent_keys, keys], dim=1)
        windows, layout = key_windows(rows), Layout(torch.arange(CHUNK_LATENTS))
        noisy = self._noise(state, 0)
        for step, level in enumerate(self.sampler.levels):
            levels = noisy.new_full(noisy.shape[:2], level)
            clean, keys_values = self.transformer(noisy, levels, windows, state.identities, layout, state.cache)
            if step == self.sampler.cached_step:
                cache = state.cache.push(keys_values)
            if step + 1 < len(self.sampler.levels):
                noisy = next_input(self.sampler, step, noisy, clean, self._noise(state, step + 1))
        after = StreamState(
            state.seeds, state.identities, state.chunk + 1, cache, rows[:, -HISTORY_ROWS:], clean[:, -1:]
        )
        return self.codec.decode(clean, state.last_latent), after

    def _noise(self, state: StreamState, step: int) -> Tensor:
        """Depends on seed, chunk and step alone: not on the batch, the device or what came before."""
        shape = (CHUNK_LATENTS, *self.codec.latent_shape)
        draws = [
            np.random.default_rng([seed, state.chunk, step]).standard_normal(shape, np.float32) for seed in state.seeds
        ]
        return torch.from_numpy(np.stack(draws)).to(state.last_latent.device)
