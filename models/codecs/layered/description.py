"""What a layered latent says of each of its four frames, and where each part lies among its channels."""

from typing import NamedTuple

import torch
from einops import rearrange
from torch import Tensor

from ....episodes.keys import PLAYERS
from ...config import TIME_STRIDE
from .config import GAUGES, SCENE_WIDTH

UNITS_ACROSS = 32
"""The screen's width in a latent's units. They decide what the transformer's loss cares about, and what noise hides."""
MOST_LEVELS = 128
LONGEST_AGE = 64


class Description(NamedTuple):
    places: Tensor
    """[..., players, 2]: x and y on the stage, from the middle of the screen that camera 0 shows."""
    poses: Tensor
    """[..., players, pose width]."""
    flights: Tensor
    """[..., players, 2]: the place of each player's projectile."""
    headings: Tensor
    """[..., players, 1]: -1 or 1 for a projectile that flies left or right, and 0 for none."""
    camera: Tensor
    """[..., 1]."""
    beat: Tensor
    """[..., 1]: the frame of the backdrop's animation."""
    scene: Tensor
    """[..., 4]: all that is left, such as a sign."""
    levels: Tensor
    """[..., gauges]: whole numbers that count up from 0, the gauge's state when a round begins."""
    ages: Tensor
    """[..., gauges]: the frames for which each has had its level, up to `LONGEST_AGE`."""

    @property
    def view(self) -> Tensor:
        """[..., 1, 2]: the middle of the screen, as a place."""
        return torch.cat([self.camera, torch.zeros_like(self.camera)], dim=-1)[..., None, :]

    def pack(self) -> Tensor:
        """Of frames [B, 4L] -> latents [B, L, C, 1, 1]."""
        fighters = torch.cat(self[:4], dim=-1).flatten(-2)
        frames = torch.cat([fighters, *self[4:-1], self.ages / LONGEST_AGE], dim=-1)
        return rearrange(frames, "b (l t) c -> b l (t c) 1 1", t=TIME_STRIDE)

    @classmethod
    def unpack(cls, latents: Tensor) -> "Description":
        frames = rearrange(latents, "b l (t c) 1 1 -> b (l t) c", t=TIME_STRIDE)
        widths = [1, 1, SCENE_WIDTH, GAUGES, GAUGES]
        fighters, *shared, ages = torch.split(frames, [frames.shape[-1] - sum(widths), *widths], dim=-1)
        fighters = torch.unflatten(fighters, -1, (PLAYERS, -1))
        return cls._make([*torch.split(fighters, [2, fighters.shape[-1] - 5, 2, 1], -1), *shared, ages * LONGEST_AGE])


def ages_of(levels: Tensor, level_before: Tensor, age_before: Tensor) -> Tensor:
    """For `levels` [..., frames, gauges] that follow one frame's level and age [..., 1, gauges]."""
    frames = torch.arange(1, 1 + levels.shape[-2], device=levels.device)[:, None]
    changed = levels != torch.cat([level_before, levels[..., :-1, :]], dim=-2)
    last_change = torch.where(changed, frames, -age_before).cummax(dim=-2).values
    return (frames - last_change).clamp(max=LONGEST_AGE)
