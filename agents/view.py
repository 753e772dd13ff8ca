"""What an agent is shown: the fight from where its own fighter stands, mirrored so that the other is ahead.

A move then means the same at every place, on either side and for every identity, which is what lets a CPU learn it.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from .moves import MOVES
from .sight import GRID, Sighting

PICTURE = (3, GRID[1] // 2, GRID[0] // 2)
_BEHIND = GRID[0] / 5
_RECALLED_MOVES, _GAP_BINS, _MEASURES = 3, 24, 4
MEMORY = _MEASURES + _RECALLED_MOVES * len(MOVES)
"""The last frame's measures, and its own last moves."""
NUMBERS = _GAP_BINS + _MEASURES + MEMORY
WIDTH = PICTURE[0] * PICTURE[1] * PICTURE[2] + NUMBERS


class View(NamedTuple):
    observations: Tensor
    """[B, WIDTH]: the flat picture, and then the numbers."""
    sides: Tensor
    """[B]: 0 if the other fighter is to the right, and otherwise 1."""
    measures: Tensor

    def remember(self, memory: Tensor, moves: Tensor) -> Tensor:
        """The memory after it chooses `moves` [B]."""
        chosen = (moves[:, None] == torch.arange(len(MOVES))).float()
        return torch.cat([self.measures, chosen, memory[:, _MEASURES : -len(MOVES)]], dim=1)


def view_of(sighting: Sighting, memory: Tensor) -> View:
    (x, y), (other_x, other_y) = (place.unbind(-1) for place in sighting.places.unbind(1))
    sides = other_x < x
    ahead = 1 - 2 * sides.float()
    columns = x[:, None] + ahead[:, None] * (2 * torch.arange(PICTURE[2]) - _BEHIND)
    weights = F.relu(1 - (torch.arange(GRID[0])[:, None] + 0.5 - columns[:, None]).abs() / 2) / 2
    picture = F.avg_pool2d(sighting.masks, (2, 1)).flatten(1, 2) @ weights
    gap = (other_x - x).abs() / GRID[0]
    measures = 4 * torch.stack([gap, ahead * (x / GRID[0] - 0.5), y / GRID[1] - 0.5, other_y / GRID[1] - 0.5], dim=1)
    gaps = F.relu(1 - (gap[:, None] * _GAP_BINS - torch.arange(_GAP_BINS)).abs() / 2)
    changes = 2 * (measures - memory[:, :_MEASURES])
    observations = torch.cat([picture.flatten(1), gaps, measures, changes, memory[:, _MEASURES:]], dim=1)
    return View(observations, sides.long(), measures)
