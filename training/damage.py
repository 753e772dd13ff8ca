"""Damaged inputs with clean targets, from which the model learns to restore a lost fighter and remove a stranger."""

from collections.abc import Callable

import torch
from torch import Tensor

from .rng import BatchRng


def damage(latents: Tensor, share: float, rng: BatchRng, others: Callable[[BatchRng], Tensor]) -> Tensor:
    """In `share` of the clips [B, L, C, h, w], fade one side of a column toward the mean scene for a run of latents.

    Half of those clips also get a faint part of another, which `others` draws for them: a neighbour in the batch would
    depend on how the batch is split. The first frame is spared.
    """
    length, width = latents.shape[1], latents.shape[-1]
    chosen, start, span, column, side, fade, haunted, ghost = rng.uniform(8).T[..., None, None, None, None]
    times = torch.arange(length, device=latents.device)[:, None, None, None]
    first = 1 + (start * (length - 1)).floor()
    during = (chosen < share) & (times >= first) & (times <= first + span * length / 2)
    faded = (torch.arange(width, device=latents.device) < 1 + column * (width - 2)) ^ (side < 0.5)
    strangers = torch.zeros_like(latents)
    if visited := ((chosen < share) & (haunted < 0.5)).flatten().nonzero()[:, 0].tolist():
        strangers[visited] = others(rng.only(visited))
    kept = latents * (1 - during * faded * (0.3 + fade).clamp(max=1))
    damaged: Tensor = kept + during * faded * 0.5 * ghost * strangers
    return damaged
