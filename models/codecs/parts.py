"""Layers and helpers that several codecs use."""

from collections.abc import Callable
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

LOOK_WIDTH = 64
_FRAMES_AT_ONCE = 16
"""More would not stay in a CPU's cache."""


class Residual(nn.Module):
    def __init__(self, width: int, hidden: int, kernel: int = 3) -> None:
        super().__init__()
        self.expand = nn.Conv2d(width, hidden, kernel, padding=kernel // 2)
        self.project = nn.Conv2d(hidden, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        return x + cast(Tensor, self.project(F.silu(self.expand(x))))


def look_of(identities: Tensor) -> Tensor:
    """Identity tokens [B, players, N, width], of any image encoder -> [B, players, 64]."""
    return F.layer_norm(F.adaptive_avg_pool1d(identities.mean(dim=2), LOOK_WIDTH), [LOOK_WIDTH])


def in_parts(work: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
    return torch.cat(
        [work(*part) for part in zip(*(torch.split(whole, _FRAMES_AT_ONCE) for whole in inputs), strict=True)]
    )
