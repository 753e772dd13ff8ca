"""The chunk before, as play gives it: never exact, and at times without an event that the engine should have drawn.

In the real game a KO, its sign and the next round always come together. A transformer that has seen nothing else waits
for ever once it has missed one of them, so it is taught to catch up.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from ....models.codecs.layered.config import GAUGES
from ....models.codecs.layered.description import Description, ages_of
from ....models.config import TIME_STRIDE
from ...rng import BatchRng

_SHAKE, _MISSED_SHARE = 0.1, 0.4
_JUMP = 0.6
"""A scene that changes by more in one frame has had an event."""


def with_slips(latents: Tensor, rng: BatchRng) -> Tensor:
    """Clips [B, L, C, 1, 1], shaken. Some lack their scene's jumps, and some a gauge's return to its first level."""
    real, missed = Description.unpack(latents), rng.uniform(1, 1 + GAUGES) < _MISSED_SHARE
    shakes = Description.unpack(_SHAKE * rng.uniform(1, 1, 1, 1) * rng.normal_like(latents))
    steps = F.pad(real.scene.diff(dim=1), (0, 0, 1, 0))
    jumps = steps * (steps.square().sum(dim=-1, keepdim=True) > _JUMP**2)
    # A GPU has no deterministic running sum.
    jumps = jumps.cpu().cumsum(dim=1).to(jumps.device)
    held = missed[..., 1:] & (real.levels == 0)
    levels = torch.where(held, real.levels.cummax(dim=1).values, real.levels)
    # A clip's first frame is there four times, and does not grow older.
    later = ages_of(levels[:, TIME_STRIDE:], levels[:, :1], real.ages[:, :1])
    return real._replace(
        places=real.places + shakes.places,
        poses=real.poses + shakes.poses,
        flights=real.flights + shakes.flights,
        scene=real.scene + shakes.scene - missed[..., :1] * jumps,
        levels=levels,
        ages=torch.cat([real.ages[:, :TIME_STRIDE], later], dim=1),
    ).pack()
