"""Health bars, scores and clocks. Each is a patch of the screen that steps through a list of pictures, its levels."""

import torch
from torch import Tensor
from torch.nn import functional as F

from .config import GAUGES
from .description import LONGEST_AGE
from .tables import Tables

TOLERANCE = 8
"""Two pixels are the same if no channel differs by more."""


def differ(pixels: Tensor, others: Tensor) -> Tensor:
    """uint8 [..., 3] -> bool [...]."""
    red, green, blue = (torch.maximum(pixels, others) - torch.minimum(pixels, others) > TOLERANCE).unbind(-1)
    return red | green | blue


class Gauges(Tables):
    pixels: Tensor
    """[n]: the places of all gauges' pixels in a flat frame."""
    owners: Tensor
    """[n]: the gauge of each."""
    pictures: Tensor
    """uint8 [levels, n, 3]. A gauge with fewer levels than another repeats its last."""
    first_ages: Tensor
    """[gauges]: at a start, a clock is taken to have just moved, and any other gauge to have long been still."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("pixels", torch.zeros(0, dtype=torch.long))
        self.register_buffer("owners", torch.zeros(0, dtype=torch.long))
        self.register_buffer("pictures", torch.zeros(1, 0, 3, dtype=torch.uint8))
        self.register_buffer("first_ages", torch.full([GAUGES], float(LONGEST_AGE)))

    def read(self, frames: Tensor) -> Tensor:
        """uint8 [N, H, W, 3] -> [N, gauges]: the level with most pixels right, as a fighter may be in front."""
        if not len(self.pixels):
            return torch.zeros(len(frames), GAUGES, device=frames.device)
        shown, runs = frames.flatten(1, 2)[:, self.pixels], torch.zeros(1, dtype=torch.long, device=frames.device)
        if len(frames) > 1:
            shown, runs = torch.unique_consecutive(shown, dim=0, return_inverse=True)
        wrong = differ(shown[:, None], self.pictures).float() @ F.one_hot(self.owners, GAUGES).float()
        return wrong.argmin(dim=1)[runs].float()

    def tops(self) -> Tensor:
        """[gauges]: each one's last level."""
        changed = differ(self.pictures[1:], self.pictures[:-1]).float() @ F.one_hot(self.owners, GAUGES).float()
        return (changed > 0).sum(dim=0)

    def paint(self, frames: Tensor, levels: Tensor) -> Tensor:
        """uint8 `frames` [N, H, W, 3] with the gauges at `levels` [N, gauges]."""
        if not len(self.pixels):
            return frames
        chosen = levels.long().clamp(0, len(self.pictures) - 1)[:, self.owners]
        shown = self.pictures[chosen, torch.arange(len(self.pixels), device=frames.device)]
        return frames.flatten(1, 2).index_copy(1, self.pixels, shown).view_as(frames)
