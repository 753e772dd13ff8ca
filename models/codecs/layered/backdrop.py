"""The stage without its fighters: a panorama that a camera moves along, in each picture of its looping animation."""

import torch
from torch import Tensor

from ....episodes.frames import Size
from .gauges import TOLERANCE
from .tables import Tables


class Backdrop(Tables):
    pictures: Tensor
    """uint8 [pictures, H, the panorama's width, 3]."""
    loop: Tensor
    """[beats]: the picture in each frame of the animation."""
    cameras: Tensor
    """[n]: the places that the camera takes, in pixels of the ground."""
    lefts: Tensor
    """[n, H]: the panorama's column at the screen's left edge. Each row has its own, since far ones move less."""
    probes: Tensor
    """[m]: the places in a flat frame by which views are told apart."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        self.size = size
        self.register_buffer("pictures", torch.zeros(1, size[1], size[0], 3, dtype=torch.uint8))
        self.register_buffer("loop", torch.zeros(1, dtype=torch.long))
        self.register_buffer("cameras", torch.zeros(1))
        self.register_buffer("lefts", torch.zeros(1, size[1], dtype=torch.long))
        self.register_buffer("probes", torch.zeros(0, dtype=torch.long))

    def nearest(self, cameras: Tensor) -> Tensor:
        """The number of the place that is nearest to each of `cameras`."""
        return (cameras[..., None] - self.cameras).abs().argmin(dim=-1)

    def draw(self, cameras: Tensor, beats: Tensor) -> Tensor:
        """[N] each -> uint8 [N, H, W, 3]."""
        _, height, wide, _ = self.pictures.shape
        pictures = self.loop[beats.long() % len(self.loop)]
        rows = pictures[:, None] * height + torch.arange(height, device=cameras.device)
        firsts = rows * wide + self.lefts[self.nearest(cameras)]
        pixels = firsts[..., None] + torch.arange(self.size[0], device=cameras.device)
        return self.pictures.flatten(0, 2).index_select(0, pixels.flatten()).view(*pixels.shape, 3)

    def views(self) -> Tensor:
        """uint8 [n, H, W, 3]: every picture at every camera."""
        firsts = [self.loop.tolist().index(picture) for picture in range(len(self.pictures))]
        return self.draw(*torch.cartesian_prod(self.cameras, self.cameras.new_tensor(firsts)).T)

    def locate(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """uint8 [N, H, W, 3] -> the camera, and the first beat that shows that picture, [N] each."""
        if not len(self.probes):
            zeros = torch.zeros(len(frames), device=frames.device)
            return zeros, zeros
        views, shown = self._at_probes(), frames.flatten(1, 2)[:, self.probes].float()
        # A colour that no view has there is a fighter's, and has no vote.
        beyond = torch.maximum(views.amin(dim=0) - shown, shown - views.amax(dim=0)).amax(dim=-1, keepdim=True)
        votes, views = (beyond <= TOLERANCE).float().expand_as(shown), views.flatten(1)
        best = (votes.flatten(1) @ views.square().T - 2 * (votes * shown).flatten(1) @ views.T).argmin(dim=1)
        beats = (self.loop == best[:, None] // len(self.cameras)).float().argmax(dim=1)
        return self.cameras[best % len(self.cameras)], beats.float()

    def _at_probes(self) -> Tensor:
        """[pictures * cameras, probes, 3]."""
        rows, columns = self.probes // self.size[0], self.probes % self.size[0]
        pixels = rows * self.pictures.shape[2] + self.lefts[:, rows] + columns
        return self.pictures.flatten(1, 2).index_select(1, pixels.flatten()).view(-1, len(self.probes), 3).float()
