"""Where real fighters go and which scenes are real. Small errors add up over a match, and must not lead beyond those."""

import torch
from torch import Tensor

from ..config import SCENE_WIDTH
from .description import UNITS_ACROSS, Description
from .tables import Tables

_SLACK = 0.06
"""How far a scene may lie from the nearest one that was seen."""


class Bounds(Tables):
    corners: Tensor
    """[2, 2]: the least and the greatest place."""
    scenes: Tensor
    """[n, 4]: a sample of real scenes. Until there is one, any scene is allowed."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("corners", torch.tensor([[-1.0, -1.0], [1.0, 1.0]]) * 1000 * UNITS_ACROSS)
        self.register_buffer("scenes", torch.zeros(0, SCENE_WIDTH))

    def keep_within(self, latents: Tensor) -> Tensor:
        described = Description.unpack(latents)
        scene = described.scene
        if len(self.scenes):
            distance, nearest = (scene[..., None, :] - self.scenes).square().sum(dim=-1).min(dim=-1)
            scene = torch.lerp(self.scenes[nearest], scene, (_SLACK * distance.rsqrt()).clamp(max=1)[..., None])
        return described._replace(places=described.places.clamp(*self.corners.unbind()), scene=scene).pack()
