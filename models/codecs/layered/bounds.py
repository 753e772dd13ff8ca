"""The places, scenes and levels that are real. Small errors add up over a match, and must not lead beyond those."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ....episodes.keys import CHUNK_FRAMES
from .config import GAUGES, SCENE_WIDTH
from .description import UNITS_ACROSS, Description, ages_of
from .tables import Tables

_SLACK = 0.06
"""How far a scene may lie from the nearest one that was seen."""
_SIGHT = 0.55 * UNITS_ACROSS
"""A projectile that is further from the middle of the screen has left it."""


class Bounds(Tables):
    corners: Tensor
    """[2, 2]: the least and the greatest place on the screen."""
    scenes: Tensor
    """[n, 4]: a sample of real scenes. Until there is one, any scene is allowed."""
    tops: Tensor
    """[gauges]: each one's last level."""
    together: Tensor
    """[gauges, gauges]: 1 where the second is always at its first level when the first goes back to its own."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("corners", torch.tensor([[-1.0, -1.0], [1.0, 1.0]]) * 1000 * UNITS_ACROSS)
        self.register_buffer("scenes", torch.zeros(0, SCENE_WIDTH))
        self.register_buffer("tops", torch.full([GAUGES], torch.inf))
        self.register_buffer("together", torch.zeros(GAUGES, GAUGES))

    def keep_within(self, now: Description, last: Description) -> Description:
        """For frames that follow those of `last`."""
        scene, levels, view = now.scene, now.levels, now.view
        if len(self.scenes):
            distance, nearest = (scene[..., None, :] - self.scenes).square().sum(dim=-1).min(dim=-1)
            scene = torch.lerp(self.scenes[nearest], scene, (_SLACK * distance.rsqrt()).clamp(max=1)[..., None])
        went_back = (levels == 0) & (torch.cat([last.levels[:, -1:], levels[:, :-1]], dim=1) > 0)
        left_behind = (went_back.float() @ self.together > 0) & (levels > 0)
        # For a chunk at most, since a whole video may be decoded at once.
        left_behind = F.max_pool1d(F.pad(left_behind.float().mT, (CHUNK_FRAMES - 1, 0)), CHUNK_FRAMES, 1).mT > 0
        levels = torch.where(left_behind, 0, torch.minimum(levels, self.tops))
        ages = ages_of(levels, last.levels[:, -1:], last.ages[:, -1:])
        places = (now.places - view).clamp(*self.corners.unbind()) + view
        headings = now.headings * ((now.flights - view)[..., :1].abs() < _SIGHT)
        return now._replace(places=places, headings=headings, scene=scene, levels=levels, ages=ages)
