"""Learns the point of each sprite that is its fighter's place.

The middle of a sprite leaps when a limb shoots out, though the game has not moved the fighter. A transformer would have
to learn every such leap. The true places change smoothly, so the origins are those that leave the least acceleration.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from ....episodes.keys import PLAYERS
from ....models.codecs.layered.description import Description
from ....models.codecs.layered.sheet import Sheet

_ROUNDS, _RIDGE = 8, 0.3


def fit_origins(sheet: Sheet, clips: Sequence[Description]) -> None:
    """From runs of consecutive frames [T], which were described with the origins that `sheet` has."""
    clips = [clip for clip in clips if len(clip.poses) > 2]
    poses = torch.cat([clip.poses[:, :PLAYERS].unfold(0, 3, 1).flatten(0, 1) for clip in clips]).long()
    accelerations = torch.cat([clip.places[:, :PLAYERS].diff(2, dim=0).flatten(0, 1) for clip in clips])
    rows = torch.cat([clip.rows[2:].flatten() for clip in clips])
    for row, origins in enumerate(torch.split(sheet.origins, sheet.poses)):
        own = (rows == row) & (poses > 0).all(dim=1)
        effects = (F.one_hot(poses[own], sheet.poses) * torch.tensor([[1.0], [-2], [1]])).sum(dim=1)
        origins += torch.stack([_least_absolute(effects, -along) for along in accelerations[own].T], dim=1)


def _least_absolute(inputs: Tensor, targets: Tensor) -> Tensor:
    """By reweighted least squares, so that a real jump or a blow has little say."""
    solution, ridge = torch.zeros(inputs.shape[1]), _RIDGE * torch.eye(inputs.shape[1])
    for _ in range(_ROUNDS):
        weighted = inputs.T / (inputs @ solution - targets).abs().clamp(min=1)
        solution = torch.linalg.solve(weighted @ inputs + ridge, weighted @ targets)
    return solution
