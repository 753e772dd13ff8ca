"""Moves pixels between a frame and a window that is centred on a place, which may lie between two pixels."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from ....episodes.frames import Size
from ...config import SPACE_STRIDE

_WINDOW_SHARES = (1 / 2, 2 / 3)


def window_of(size: Size) -> Size:
    """The part of a frame of that size that holds any fighter, with an arm or a leg stretched out."""
    across, down = (
        SPACE_STRIDE * math.ceil(side * share / SPACE_STRIDE) for side, share in zip(size, _WINDOW_SHARES, strict=True)
    )
    return across, down


def _weights(places: Tensor, window: Size, size: Size) -> list[Tensor]:
    """Bilinear, across and then down: each is [..., 1, the frame's pixels, the window's]."""
    weights = []
    for centre, inner, outer in zip(places.unbind(-1), window, size, strict=True):
        apart = torch.arange(outer, device=places.device)[:, None] - torch.arange(inner, device=places.device)
        corner = centre[..., None, None, None] - inner / 2
        beyond, part = apart - corner.detach().floor(), corner % 1
        weights.append((beyond == 0) * (1 - part) + (beyond == 1) * part)
    return weights


def cut(images: Tensor, places: Tensor, window: Size) -> Tensor:
    """`images` [..., C, H, W] at `places` [..., 2] -> [..., C, h, w], zero beyond the frame.

    `put` cannot work this way, since a GPU has no deterministic gradient for it.
    """
    size, offsets = places.new_tensor(images.shape[:-3:-1]), (torch.arange(n, device=places.device) for n in window)
    grid = torch.stack(torch.meshgrid(*offsets, indexing="xy"), dim=-1) + 0.5 - places.new_tensor(window) / 2
    points = (places.flatten(0, -2)[:, None, None] + grid) * (2 / size) - 1
    windows = F.grid_sample(images.flatten(0, -4), points, align_corners=False)
    return windows.view(*images.shape[:-2], *window[::-1])


def put(sprites: Tensor, places: Tensor, size: Size) -> Tensor:
    """`sprites` [..., C, h, w] at `places` [..., 2] -> [..., C, H, W]."""
    across, down = _weights(places, (sprites.shape[-1], sprites.shape[-2]), size)
    return torch.unflatten((down @ sprites).flatten(-3, -2) @ across[..., 0, :, :].mT, -2, (-1, size[1]))
