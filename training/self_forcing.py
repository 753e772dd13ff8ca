"""Self-Forcing (Huang et al., 2025): the student plays a real episode's keys on its own, far beyond the cache window.

Distillation then goes on from the end of that rollout, so the student meets its own errors in training.
"""

import torch
from torch import Tensor

from ..models.config import CHUNK_LATENTS, SamplerConfig
from ..models.keyboard import clip_key_windows
from ..models.layout import Layout
from ..models.rolling_cache import RollingCache
from ..models.streaming import sample_chunk
from ..models.transformer import Transformer
from .clips import Clips
from .draws import Draws


@torch.no_grad()
def roll_out(student: Transformer, sampler: SamplerConfig, clips: Clips, draws: Draws) -> Tensor:
    """The clips' latents as play would draw them, from the first frame and the keys alone."""
    latents, windows = [clips.latents[:, :1]], clip_key_windows(clips.keys)
    levels = latents[0].new_zeros(len(windows), 1)
    first = student(latents[0], levels, windows[:, :1], clips.identities, Layout(torch.arange(1)))
    cache = RollingCache().push(first.keys_values)
    for own in torch.split(windows[:, 1:], CHUNK_LATENTS, dim=1):
        noise = torch.stack([draws.normal_like(clips.latents[:, :CHUNK_LATENTS]) for _ in sampler.levels])
        clean, cached = sample_chunk(student, sampler, noise, own, clips.identities, cache)
        latents.append(clean)
        cache = cache.push(cached)
    return torch.cat(latents, dim=1)
