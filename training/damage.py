"""Damaged inputs with clean targets, from which the model learns to restore a lost fighter and remove a stranger."""

import torch
from torch import Tensor

from .draws import Draws


def damage(latents: Tensor, share: float, draws: Draws) -> Tensor:
    """In `share` of the clips [B, L, C, h, w], fade one side of a column toward the mean scene for a run of latents.

    Half of those clips also get a faint part of another clip. The first frame is spared.
    """
    length, width = latents.shape[1], latents.shape[-1]
    chosen, start, span, column, side, fade, haunted, ghost = draws.uniform(8).T[..., None, None, None, None]
    times = torch.arange(length, device=latents.device)[:, None, None, None]
    first = 1 + (start * (length - 1)).floor()
    during = (chosen < share) & (times >= first) & (times <= first + span * length / 2)
    faded = (torch.arange(width, device=latents.device) < 1 + column * (width - 2)) ^ (side < 0.5)
    kept = latents * (1 - during * faded * (0.3 + fade).clamp(max=1))
    damaged: Tensor = kept + during * faded * (haunted < 0.5) * 0.5 * ghost * latents.roll(1, dims=0)
    return damaged
