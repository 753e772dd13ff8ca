"""The displays of a grid codec. They are taken out of a frame before it is encoded, and painted on the decoded one.

Their pictures' numbers go in further channels of the latent, frame by frame, whose cells mean nothing.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from ..config import TIME_STRIDE
from .colours import differs
from .displays import Displays, colour_numbers
from .parts import in_parts


def with_pictures(codes: Tensor, pictures: Tensor) -> Tensor:
    """[..., C, h, w] and `pictures` [..., 4, displays] -> latents."""
    cells, numbers = codes.shape[-2:], pictures.flatten(-2).type_as(codes)
    padded = F.pad(numbers, (0, -numbers.shape[-1] % math.prod(cells)))
    return torch.cat([codes, torch.unflatten(padded, -1, (-1, *cells))], dim=-3)


def pictures_in(latents: Tensor, channels: int, displays: int) -> Tensor:
    """[..., 4, displays], of latents whose codes have that many `channels`."""
    numbers = latents[..., channels:, :, :].flatten(-3)[..., : TIME_STRIDE * displays]
    return torch.unflatten(numbers, -1, (TIME_STRIDE, displays))


class Overlay(Displays):
    """The first colour of each pixel's palette is its usual one."""

    def _colours(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """Of the displays' pixels in uint8 [N, H, W, 3], with their numbers."""
        shown = frames.flatten(1, 2)[:, self.pixels]
        return shown, colour_numbers(shown, self.palettes, differs(shown, self.palettes[:, 0]))

    def erased(self, frames: Tensor) -> Tensor:
        """uint8 [..., H, W, 3] with the usual colour in place of a display's. A fighter in front of one stays."""

        def of_some(some: Tensor) -> Tensor:
            shown, numbers = self._colours(some)
            colours = torch.where(numbers[..., None] > 0, self.palettes[:, 0].float(), shown.float())
            return some.flatten(1, 2).float().scatter(1, self.pixels[:, None].expand_as(colours), colours).byte()

        return in_parts(of_some, frames.flatten(0, -4)).view_as(frames)

    def shown(self, frames: Tensor) -> Tensor:
        """Consecutive uint8 frames [T, H, W, 3] -> their pictures [T, displays]."""

        def votes(some: Tensor) -> Tensor:
            return self.votes(self._colours(some)[1], torch.zeros_like(some[..., 0], dtype=torch.float32))

        return self.read(in_parts(votes, frames))

    def painted(self, frames: Tensor, pictures: Tensor) -> Tensor:
        """uint8 [B, T, H, W, 3] with the `pictures` [B, T, displays] on them."""
        return self.paint(frames.flatten(0, 1).flatten(1, 2).float(), pictures.flatten(0, 1)).byte().view_as(frames)
