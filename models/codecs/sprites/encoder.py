"""Finds each player's fighter in a frame, given its portrait, and describes it."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ....episodes.frames import Size
from ....episodes.keys import PLAYERS
from ...config import SPACE_STRIDE, cell_grid
from ..parts import LOOK_WIDTH, Residual
from .config import SpriteConfig
from .placing import cut

_FINDER_WIDTH, _PATCH = 24, 4


class Sighting(NamedTuple):
    places: Tensor
    """[N, players, 2]: roughly, the middle of the foot of each fighter's box."""
    health: Tensor
    """[N, players, steps]: logits of whether each step of health is left."""


class Description(NamedTuple):
    """Each is [N, players, ...]."""

    places: Tensor
    actions: Tensor
    """Logits."""
    poses: Tensor
    """From -1 to 1: whatever the action leaves unsaid, such as facing, stance and phase."""


def _tinted(x: Tensor, tint: Tensor) -> Tensor:
    """Features [N, C, h, w], scaled and shifted by `tint` [N, 2C] so that one identity's colours stand out."""
    scale, shift = tint[..., None, None].chunk(2, dim=1)
    return F.silu(torch.addcmul(shift, x, 1 + scale))


class SpriteEncoder(nn.Module):
    def __init__(self, config: SpriteConfig, size: Size) -> None:
        super().__init__()
        self.config, width, (rows, columns) = config, config.encoder_hidden, cell_grid(size)
        self.cells = nn.Conv2d(3, _FINDER_WIDTH, SPACE_STRIDE, SPACE_STRIDE)
        self.cell_tint = nn.Linear(LOOK_WIDTH, 2 * _FINDER_WIDTH)
        self.votes = nn.Sequential(
            nn.Conv2d(_FINDER_WIDTH, _FINDER_WIDTH, 3, padding=1),
            nn.SiLU(),
            nn.Conv2d(_FINDER_WIDTH, _FINDER_WIDTH, 3, padding=2, dilation=2),
            nn.SiLU(),
            nn.Conv2d(_FINDER_WIDTH, 3, 1),
        )
        self.gauges = nn.Conv2d(_FINDER_WIDTH, PLAYERS * config.health_steps, (rows, columns))
        self.hurt = nn.Linear(config.health_steps, config.actions, bias=False)
        self.patches = nn.Conv2d(3, width // 2, _PATCH, _PATCH)
        self.patch_tint = nn.Linear(LOOK_WIDTH, 2 * (width // 2))
        self.describer = nn.Sequential(
            nn.Conv2d(width // 2, width, 4, 2, 1),
            *(Residual(width, width // 2) for _ in range(config.encoder_blocks)),
            nn.SiLU(),
            nn.Conv2d(width, width // 2, 1),
            nn.Flatten(),
            nn.Linear(width // 2 * config.sprite_size[0] * config.sprite_size[1] // SPACE_STRIDE**2, 3 * width),
            nn.SiLU(),
            nn.Linear(3 * width, 2 + config.actions + config.pose_width),
        )

    def find(self, pixels: Tensor, embeddings: Tensor) -> Sighting:
        """`pixels` is [N, 3, H, W] and `embeddings` [N, players, 64]. Each cell votes on where a fighter is."""
        cells = self.cells(pixels)
        votes = self.votes(_tinted(cells.repeat_interleave(PLAYERS, dim=0), self.cell_tint(embeddings.flatten(0, 1))))
        rows, columns = (torch.arange(count, device=pixels.device) for count in cells.shape[2:])
        centres = torch.cartesian_prod(rows, columns).flip(1).T + 0.5
        weights, offsets = votes.flatten(2).split([1, 2], dim=1)
        places = SPACE_STRIDE * (weights.softmax(dim=-1) * (centres + offsets)).sum(dim=-1)
        return Sighting(places.view(-1, PLAYERS, 2), self.gauges(F.silu(cells)).view(len(pixels), PLAYERS, -1))

    def describe(self, pixels: Tensor, embeddings: Tensor, near: Tensor, health: Tensor) -> Description:
        """From the windows at `near` [N, players, 2], which may be a few pixels off.

        Only `health` [N, players, steps] tells a knockdown from a KO.
        """
        near = near.round()
        windows = cut(pixels, near, self.config.sprite_size)
        patches = self.patches(windows.contiguous(memory_format=torch.channels_last))
        output = self.describer(_tinted(patches, self.patch_tint(embeddings.flatten(0, 1)))).view(
            len(pixels), PLAYERS, -1
        )
        offsets, actions, poses = output.split([2, self.config.actions, self.config.pose_width], dim=-1)
        return Description(near + 2 * offsets, actions + 4 * self.hurt(health), poses.tanh())
