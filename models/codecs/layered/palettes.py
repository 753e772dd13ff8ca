"""Each identity's colours, which say roughly where its fighter is."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ....episodes.keys import PLAYERS
from ..parts import LOOK_WIDTH
from .tables import Tables

_SHADES = 16
COLOURS = _SHADES**3


def colours_of(frames: Tensor) -> Tensor:
    """uint8 [..., 3] -> the number of each pixel's colour."""
    red, green, blue = (frames >> 4).short().unbind(-1)
    return ((red * _SHADES + green) * _SHADES + blue).long()


class Palettes(Tables):
    looks: Tensor
    """[identities, 64]."""
    claims: Tensor
    """[identities, colours]: how often that colour moves with that identity's keys, against 1 for chance."""
    contrasts: Tensor
    """[identities]: how far its colours typically lie from the scene's."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("looks", torch.zeros(1, LOOK_WIDTH))
        self.register_buffer("claims", torch.ones(1, COLOURS))
        self.register_buffer("contrasts", torch.full([1], 128.0))

    def covers(self, colours: Tensor, distances: Tensor, looks: Tensor) -> Tensor:
        """[N, players, H, W]: how much of each pixel is that player's fighter.

        `colours` and `distances` from the backdrop are [N, H, W], and `looks` is [N, players, 64].
        """
        identities = (looks @ self.looks.T).argmax(dim=-1)
        colours = colours.flatten(1)[:, None].expand(-1, PLAYERS, -1)
        claims = F.embedding(identities, self.claims).gather(2, colours).square_()
        shares = claims.div_(1 + claims.sum(dim=1, keepdim=True))
        strengths = (distances[:, None] / self.contrasts[identities][..., None, None]).clamp_(max=1)
        return strengths.mul_(shares.view_as(strengths))


def rough_places(covers: Tensor, window: tuple[int, int]) -> Tensor:
    """[N, players, H, W] -> [N, players, 2] in pixels: the middle of what lies within a window of the densest spot."""
    places = []
    for profile, reach in zip((covers.sum(dim=2), covers.sum(dim=3)), window, strict=True):
        along = torch.arange(profile.shape[-1], device=covers.device) + 0.5
        apart = (along[:, None] - along).abs() / reach
        near = profile * (apart < 0.5)[(profile @ F.relu(1 - 4 * apart)).argmax(dim=-1)] + 1e-6
        places.append(near @ along / near.sum(dim=-1))
    return torch.stack(places, dim=-1)
