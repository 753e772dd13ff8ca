"""The stages without their fighters. A view is one stage from one place of the camera."""

import torch
from torch import Tensor

from ....episodes.frames import Size
from ..tables import Tables

_FAR = 1e6


def _waves(colours: Tensor) -> Tensor:
    """[N, n, 3] -> [N, 6n]. The product of two counts the colours that agree, however far apart the others are."""
    angles = colours.float().flatten(1) / 10
    return torch.cat([angles.cos(), angles.sin()], dim=1)


class Backdrop(Tables):
    colours: Tensor
    """uint8 [3, pixels, 3]: each panorama pixel's usual colour, and the two ends of the range that it may show."""
    sources: Tensor
    """[stages, H, W]: the pixel that the screen shows at camera 0."""
    scrolls: Tensor
    """[stages, H, W]: 1 where that moves with the camera, and 0 where it is fixed on the screen."""
    stages: Tensor
    """[views]."""
    cameras: Tensor
    """[views], in pixels."""
    shifts: Tensor
    """[views, H]: how far along its panorama each row has gone. Far ones go less."""
    probes: Tensor
    """[n]: the places in a flat frame by which views are told apart."""
    most_foreground: Tensor
    """[1], in pixels."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        width, height = size
        self.register_buffer("colours", torch.zeros(3, width * height, 3, dtype=torch.uint8))
        self.register_buffer("sources", torch.arange(width * height, dtype=torch.int32).view(1, height, width))
        self.register_buffer("scrolls", torch.zeros(1, height, width, dtype=torch.int32))
        self.register_buffer("stages", torch.zeros(1, dtype=torch.long))
        self.register_buffer("cameras", torch.zeros(1))
        self.register_buffer("shifts", torch.zeros(1, height, dtype=torch.int32))
        self.register_buffer("probes", torch.zeros(1, dtype=torch.long))
        self.register_buffer("most_foreground", torch.tensor([float(width * height)]))

    def is_seen(self, foreground: Tensor) -> Tensor:
        """Whether each frame shows a view at all, by its mask [N, H, W]. One that shakes or flashes does not."""
        return foreground.sum(dim=(1, 2)) <= self.most_foreground

    def moving(self, views: Tensor) -> Tensor:
        """[N] -> [N, H, W]: the pixels of the screen that their stage passes behind."""
        stages = self.stages[views]
        rows = (stages[:, None] == self.stages).float() @ self.shifts.float() > 0
        return rows[..., None] & (self.scrolls[stages] > 0)

    def nearest(self, stages: Tensor, cameras: Tensor) -> Tensor:
        """[N] each -> the views [N]."""
        return ((cameras[:, None] - self.cameras).abs() + _FAR * (stages[:, None] != self.stages)).argmin(dim=1)

    def locate(self, frames: Tensor) -> Tensor:
        """uint8 [N, H, W, 3] -> their views [N]."""
        sources, scrolls = (table.flatten(1)[:, self.probes][self.stages] for table in (self.sources, self.scrolls))
        pixels = sources + scrolls * self.shifts[:, self.probes // self.sources.shape[2]]
        known = self.colours[0].index_select(0, pixels.flatten()).view(*pixels.shape, 3)
        return (_waves(frames.flatten(1, 2)[:, self.probes]) @ _waves(known).T).argmax(dim=1)

    def draw(self, views: Tensor, table: int = 0) -> Tensor:
        """[N] -> uint8 [N, H, W, 3], from that one of `colours`."""
        stages = self.stages[views]
        pixels = self.sources[stages] + self.scrolls[stages] * self.shifts[views][..., None]
        return self.colours[table].index_select(0, pixels.flatten()).view(*pixels.shape, 3)

    def ranges(self, views: Tensor) -> tuple[Tensor, Tensor]:
        """A pixel beyond these two [N, H, W, 3] shows something else."""
        if len(views) == 1:
            return self.draw(views, 1), self.draw(views, 2)
        few, which = torch.unique(views, return_inverse=True)
        low, high = (self.draw(few, table) for table in (1, 2))
        return (low, high) if len(few) == 1 else (low.index_select(0, which), high.index_select(0, which))
