"""Self-Forcing (Huang et al., 2025): the student plays a real episode's keys on its own, far beyond the cache window.

Distillation then goes on from the end of that rollout, so the student meets its own errors in training.
"""

from collections import deque
from functools import partial

import torch
from einops import rearrange
from torch import Tensor

from ..models.config import CHUNK_LATENTS
from ..models.keyboard import clip_key_windows
from ..models.layout import Layout
from ..models.rolling_cache import KV, RollingCache
from ..models.schedule import next_input
from ..models.streaming import for_each_latent
from ..models.tokens import Prediction
from ..models.transformer import Transformer
from ..models.transformer_config import SamplerConfig
from .clips import Clips
from .rng import BatchRng


class Rollout:
    """The student's play from the clips' first frames and keys alone. Any network can denoise its last `chunks` again.

    Every block looks two chunks back, so a cache depends on far more than the two chunks in it. Each network therefore
    fills its cache from the start, with the inputs that the student's cached step had.
    """

    def __init__(self, student: Transformer, sampler: SamplerConfig, clips: Clips, chunks: int, rng: BatchRng) -> None:
        windows = clip_key_windows(clips.keys, clips.latents.shape[1])
        self._windows = [windows[:, :1], *torch.split(windows[:, 1:], CHUNK_LATENTS, dim=1)]
        self._sampler, self._clips, self._chunks, self._rng = sampler, clips, chunks, rng
        self._inputs = [clips.latents[:, :1]]
        self._previous = [self._inputs[0].repeat(1, CHUNK_LATENTS, 1, 1, 1)] * 2
        self._caches = {student: self._play(student)}

    def denoise(self, model: Transformer, noisy: Tensor, levels: Tensor) -> Prediction:
        """For the last chunks, `noisy` [B, 2n, C, h, w] at `levels` [B, 2n]. No gradient reaches the cache."""
        if model not in self._caches:
            self._caches[model] = self._play(model)
        noisy, levels = (rearrange(part, "b (n l) ... -> (n b) l ...", n=self._chunks) for part in (noisy, levels))
        windows, identities = torch.cat(self._windows[-self._chunks :]), [self._clips.identities] * self._chunks
        layout, cache = Layout(torch.arange(CHUNK_LATENTS)), self._caches[model]
        previous = for_each_latent(torch.cat(self._previous[-self._chunks :]))
        predicted: Prediction = model(noisy, levels, windows, torch.cat(identities), layout, cache, previous)
        return predicted.each(partial(rearrange, pattern="(n b) l ... -> b (n l) ...", n=self._chunks))

    @torch.no_grad()
    def _play(self, model: Transformer) -> RollingCache:
        """The caches before each of the last chunks, as one batch. The first network to play draws the inputs."""
        caches = deque([RollingCache()], maxlen=self._chunks)
        for chunk in range(len(self._windows) - 1):
            if chunk == len(self._inputs):
                self._inputs.append(self._draw(model, chunk, caches[-1]))
            level = self._sampler.levels[self._sampler.cached_step] if chunk else 0
            cached = self._predict(model, chunk, self._inputs[chunk], level, caches[-1]).kv
            caches.append(caches[-1].push(cached))
        ages = zip(*(cache.chunks for cache in caches), strict=True)
        return RollingCache(tuple(tuple(map(_batched, zip(*age, strict=True))) for age in ages))

    def _draw(self, student: Transformer, chunk: int, cache: RollingCache) -> Tensor:
        """The cached step's input. Later steps leave a trace in play's state only through what they choose."""
        sampler, inputs = self._sampler, [self._rng.normal_like(self._clips.latents[:, :CHUNK_LATENTS])]
        clean = self._previous[-1]
        for step, level in enumerate(sampler.levels[: None if student.tokens.chooses else sampler.cached_step]):
            clean = self._predict(student, chunk, inputs[-1], level, cache).clean
            if step + 1 < len(sampler.levels):
                inputs.append(next_input(sampler, step, inputs[-1], clean, self._rng.normal_like(clean)))
        self._previous.append(clean)
        return inputs[sampler.cached_step]

    def _predict(self, model: Transformer, chunk: int, noisy: Tensor, level: float, cache: RollingCache) -> Prediction:
        levels, layout = noisy.new_full(noisy.shape[:2], level), Layout(torch.arange(noisy.shape[1]))
        previous = for_each_latent(self._previous[chunk], noisy.shape[1])
        windows, identities = self._windows[chunk], self._clips.identities
        prediction: Prediction = model(noisy, levels, windows, identities, layout, cache, previous)
        return prediction


def _batched(parts: tuple[KV, ...]) -> KV:
    return torch.cat([k for k, _ in parts]), torch.cat([v for _, v in parts])
