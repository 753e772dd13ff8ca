"""The chunks before, as play gives them: a little off their places, and with no past before the match's first frame.

A transformer that has seen only the real game does not know how to get back to it.
"""

import torch
from torch import Tensor

from ....models.codecs.layered.description import Description
from ....models.codecs.layered.mirror import Mirror
from ....models.config import TIME_STRIDE
from ...clips import Clips
from ...rng import BatchRng

_OFFSET, _FRESH_SHARE = 1.5, 0.4
"""In pixels, the most by which a clip's places are usually off. The share of clips that begin as a match does."""


def with_slips(latents: Tensor, rng: BatchRng) -> Tensor:
    """Of clips [B, L, C, 1, 1]."""
    real = Description.unpack(latents)
    frames = (torch.arange(real.ages.shape[1], device=latents.device) + 1 - TIME_STRIDE).clamp(min=0)[:, None]
    ages = torch.where(rng.uniform(1, 1) < _FRESH_SHARE, torch.minimum(real.ages, frames), real.ages)
    offsets = _OFFSET * rng.uniform(1, 1, 1) ** 4 * rng.normal_like(real.places[:, :1, :3])
    fighters, camera = offsets[:, :, :2], offsets[:, :, 2, :1]
    places = real.places + fighters.repeat(1, 1, 2, 1)
    return real._replace(places=places, camera=real.camera + camera, ages=ages).pack()


def half_mirrored(clips: Clips, mirror: Mirror, rng: BatchRng) -> Clips:
    chosen, (latents, keys) = rng.uniform(1, 1, 1) < 0.5, mirror.reflect(clips.latents, clips.keys)
    return clips._replace(
        latents=torch.where(chosen[..., None], latents, clips.latents), keys=torch.where(chosen, keys, clips.keys)
    )
