"""The places, scenes and levels that are real. Small errors add up over a match, and must not lead beyond those."""

import torch
from torch import Tensor

from ..config import GAUGES, SCENE_WIDTH
from .description import UNITS_ACROSS, Description, ages_of
from .tables import Tables

_SLACK = 0.06
"""How far a scene may lie from the nearest one that was seen."""


class Bounds(Tables):
    corners: Tensor
    """[2, 2]: the least and the greatest place."""
    scenes: Tensor
    """[n, 4]: a sample of real scenes. Until there is one, any scene is allowed."""
    tops: Tensor
    """[gauges]: each one's last level."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("corners", torch.tensor([[-1.0, -1.0], [1.0, 1.0]]) * 1000 * UNITS_ACROSS)
        self.register_buffer("scenes", torch.zeros(0, SCENE_WIDTH))
        self.register_buffer("tops", torch.full([GAUGES], torch.inf))

    def keep_within(self, latents: Tensor, before: Tensor) -> Tensor:
        """For `latents` that follow those `before`."""
        (places, poses, scene, levels, _), last = Description.unpack(latents), Description.unpack(before)
        if len(self.scenes):
            distance, nearest = (scene[..., None, :] - self.scenes).square().sum(dim=-1).min(dim=-1)
            scene = torch.lerp(self.scenes[nearest], scene, (_SLACK * distance.rsqrt()).clamp(max=1)[..., None])
        levels = torch.minimum(levels, self.tops)
        ages = ages_of(levels, last.levels[:, -1:], last.ages[:, -1:])
        return Description(places.clamp(*self.corners.unbind()), poses, scene, levels, ages).pack()
