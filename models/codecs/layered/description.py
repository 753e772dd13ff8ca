"""What a layered latent says of each of its four frames, and where each part lies among its channels."""

from typing import NamedTuple

import torch
from einops import rearrange
from torch import Tensor

from ....episodes.keys import PLAYERS
from ...config import TIME_STRIDE
from .config import FIXED_CHANNELS, SPRITES

LONGEST_AGE = 128
_SAME_POSE = 0.8
"""Poses whose embeddings have a larger cosine are one pose, seen at two offsets within a pixel."""


class Description(NamedTuple):
    places: Tensor
    """[..., sprites, 2]: x and y on the stage, in pixels. An effect that is not shown is at its fighter."""
    poses: Tensor
    """[..., sprites]: each one's number in its sheet, where 0 is not shown."""
    rows: Tensor
    """[..., players]: each one's row in the sheet of fighters."""
    stage: Tensor
    """[..., 1]."""
    camera: Tensor
    """[..., 1], in pixels."""
    front: Tensor
    """[..., 1]: the player who is drawn over the other."""
    pictures: Tensor
    """[..., displays]: the number of the picture that each shows."""
    ages: Tensor
    """[..., players + displays]: for how many frames each fighter and display has stayed as it is."""

    @property
    def scroll(self) -> Tensor:
        """[..., 1, 2]: the place of the screen's corner."""
        return torch.cat([self.camera, torch.zeros_like(self.camera)], dim=-1)[..., None, :]

    def side_by_side(self) -> Tensor:
        """[..., channels of one frame]."""
        return torch.cat([self.places.flatten(-2), *self[1:]], dim=-1)

    @classmethod
    def of(cls, frames: Tensor) -> "Description":
        """The reverse of `side_by_side`."""
        displays = (frames.shape[-1] - FIXED_CHANNELS) // 2
        places, *rest = torch.split(
            frames, [2 * SPRITES, SPRITES, PLAYERS, 1, 1, 1, displays, PLAYERS + displays], dim=-1
        )
        return cls(torch.unflatten(places, -1, (SPRITES, 2)), *rest)

    def pack(self) -> Tensor:
        """Of frames [B, 4L] -> latents [B, L, C, 1, 1]."""
        return rearrange(self.side_by_side(), "b (l t) c -> b l (t c) 1 1", t=TIME_STRIDE)

    @classmethod
    def unpack(cls, latents: Tensor) -> "Description":
        return cls.of(rearrange(latents, "b l (t c) 1 1 -> b (l t) c", t=TIME_STRIDE))


def ages_of(embeddings: Tensor, pictures: Tensor, first_ages: Tensor) -> Tensor:
    """For the frames after the first, of fighters' `embeddings` [..., T, players, n] and `pictures` [..., T, displays].

    Games run on timers that no frame shows, such as how long a fighter lies. An age lets the transformer learn them.
    """
    alike = (embeddings[..., 1:, :, :] * embeddings[..., :-1, :, :]).sum(dim=-1)
    changed = torch.cat([alike < _SAME_POSE, pictures[..., 1:, :] != pictures[..., :-1, :]], dim=-1)
    frames = torch.arange(1, 1 + changed.shape[-2], device=changed.device)[:, None].float()
    return (frames - torch.where(changed, frames, -first_ages).cummax(dim=-2).values).clamp(max=LONGEST_AGE)
