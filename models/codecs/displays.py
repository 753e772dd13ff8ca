"""All that changes in a fixed place: bars, digits, signs and crowds. Each display shows one of its pictures."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ...episodes.frames import Size
from .colours import differs
from .tables import Tables

PICTURES, SUCCESSORS = 128, 16
"""The most pictures of a display, and the most that can follow one of them within a chunk."""


def colour_numbers(shown: Tensor, palettes: Tensor, foreground: Tensor) -> Tensor:
    """Pixels [N, n, 3] -> [N, n]: 1 and up for a colour of their palettes, 0 for the backdrop, and -1 for neither."""
    matches = ~differs(shown[:, :, None], palettes[:, 1:])
    nearness = matches * (1000 - (shown[:, :, None].float() - palettes[:, 1:]).abs().sum(dim=-1))
    best, number = nearness.max(dim=-1)
    return torch.where(best > 0, number + 1, -foreground.long())


class Displays(Tables):
    pixels: Tensor
    """[n]: places in a flat frame."""
    owners: Tensor
    """[n]: the display of each."""
    palettes: Tensor
    """uint8 [n, colours, 3]: those that each shows. Number 0 lets the backdrop through."""
    pictures: Tensor
    """uint8 [pictures, n]: the number of each pixel's colour."""
    successors: Tensor
    """[displays, pictures, successors]: what has followed each picture within a chunk, the most alike first."""
    odds: Tensor
    """[displays, pictures, 1 + successors]: the log odds of a change, and then of each successor."""
    in_front: Tensor
    """[H, W]: 1 where a display or the backdrop hides a sprite."""

    def __init__(self, count: int, size: Size) -> None:
        super().__init__()
        self.count = count
        self.register_buffer("pixels", torch.zeros(1, dtype=torch.long))
        self.register_buffer("owners", torch.zeros(1, dtype=torch.long))
        self.register_buffer("palettes", torch.zeros(1, 2, 3, dtype=torch.uint8))
        self.register_buffer("pictures", torch.zeros(1, 1, dtype=torch.uint8))
        self.register_buffer("successors", torch.zeros(count, PICTURES, SUCCESSORS, dtype=torch.int32))
        self.register_buffer("odds", torch.zeros(count, PICTURES, 1 + SUCCESSORS))
        self.register_buffer("in_front", torch.zeros(size[1], size[0]))

    def numbers(self, frames: Tensor, foreground: Tensor) -> Tensor:
        """uint8 [N, H, W, 3], and where they differ from the backdrop -> `colour_numbers` [N, n]."""
        return colour_numbers(
            frames.flatten(1, 2)[:, self.pixels], self.palettes, foreground.flatten(1)[:, self.pixels]
        )

    def without(self, foreground: Tensor, numbers: Tensor) -> Tensor:
        """`foreground` [N, H, W], less what the displays explain."""
        flat = foreground.flatten(1).float()
        places = self.pixels.expand(len(flat), -1)
        return flat.scatter_(1, places, flat.gather(1, places) * (numbers < 0)).view_as(foreground)

    def votes(self, numbers: Tensor, covered: Tensor) -> Tensor:
        """[N, displays, pictures]: the pixels that agree with each picture, of those that no sprite has `covered`."""
        hidden = covered.flatten(1)[:, self.pixels] > self.in_front.flatten()[self.pixels]
        agree = (torch.where(hidden, -1, numbers).int()[:, None] == self.pictures.int()).float()
        return (agree @ F.one_hot(self.owners, self.count).float()).mT

    @staticmethod
    def read(votes: Tensor) -> Tensor:
        """Of consecutive frames -> pictures [T, displays]. A display that is hidden keeps the one that it had."""
        best = [votes[0].argmax(dim=-1)]
        for frame in range(1, len(votes)):
            most, first = votes[frame].max(dim=-1)
            best.append(torch.where(votes[frame].gather(1, best[-1][:, None])[:, 0] < most, first, best[-1]))
        return torch.stack(best)

    def paint(self, frames: Tensor, pictures: Tensor) -> Tensor:
        """Flat float `frames` [N, pixels, 3] with the `pictures` [N, displays] on them. They may change."""
        numbers = self.pictures.long().gather(0, pictures.long().clamp(0, len(self.pictures) - 1)[:, self.owners])
        firsts = torch.arange(len(self.pixels), device=frames.device) * self.palettes.shape[1]
        colours = self.palettes.flatten(0, 1).float()[firsts + numbers]
        places = self.pixels[:, None].expand_as(colours)
        return frames.scatter_(1, places, torch.where(numbers[..., None] > 0, colours, frames.gather(1, places)))
