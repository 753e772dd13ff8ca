"""What the transformer chooses and does not denoise: how far each gauge moves on, and whether a projectile flies.

A health bar therefore cannot blur or creep, and a projectile is either there or not.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from ....episodes.keys import PLAYERS
from ...config import TIME_STRIDE
from .config import GAUGES
from .description import Description, ages_of

MOVES, _HEADINGS = 16, 3
"""In one chunk a gauge moves on by 0 to 14 levels, or makes the last move: back to level 0."""
FLIGHT_WIDTH = _HEADINGS + 2
_STILL_LOGIT, _GAUGE_WEIGHT, _HEADING_WEIGHT, _FLIGHT_WEIGHT = 6, 2, 3, 0.5
_FLIGHT = 4
"""In a latent's units: about how far a projectile goes in a latent."""


def _so_far(values: Tensor, second: Tensor) -> Tensor:
    """[B, L, 4, n] -> [B, L, 8, n]: after the first latent's frames where a latent is its chunk's `second`."""
    return torch.cat([torch.where(second, values.roll(1, dims=1), 0), values], dim=2)


class Events(NamedTuple):
    """Each begins [B, L, 4 frames]."""

    moves: Tensor
    """[..., gauges, moves]: logits of each gauge's move since the chunk before."""
    headings: Tensor
    """[..., players, 3]: logits of left, none and right."""
    flights: Tensor
    """[..., players, 2]: where the projectile is, if there is one."""

    @classmethod
    def of(cls, moves: Tensor, flights: Tensor, last: Description) -> "Events":
        """From the heads' outputs. Zeros mean that nothing changes."""
        moves = torch.unflatten(moves, -1, (GAUGES, MOVES)) + _STILL_LOGIT * (
            torch.arange(MOVES, device=moves.device) == 0
        )
        same = last.headings == torch.arange(-1, 2, device=moves.device)
        origins = torch.where(last.headings != 0, last.flights, last.places)
        return cls(moves, flights[..., :_HEADINGS] + _STILL_LOGIT * same, origins + _FLIGHT * flights[..., _HEADINGS:])

    def pack(self) -> Tensor:
        return torch.cat([part.flatten(3) for part in self], dim=-1)

    @classmethod
    def unpack(cls, packed: Tensor) -> "Events":
        shapes = (GAUGES, MOVES), (PLAYERS, _HEADINGS), (PLAYERS, 2)
        parts = torch.split(packed, [rows * columns for rows, columns in shapes], dim=-1)
        return cls(*(torch.unflatten(part, -1, shape) for part, shape in zip(parts, shapes, strict=True)))

    def gauges(self, last: Description, second: Tensor) -> tuple[Tensor, Tensor]:
        """Their levels and ages. Within a chunk, a move is never taken back."""
        chosen = torch.where(self.moves.softmax(dim=-1)[..., 0] > 0.5, 0, 1 + self.moves[..., 1:].argmax(dim=-1))
        chosen = _so_far(chosen, second).cummax(dim=2).values
        levels = torch.where(chosen == MOVES - 1, 0, last.levels + chosen)
        ages = ages_of(levels, last.levels, torch.where(second, last.ages, last.ages - TIME_STRIDE))
        return levels[:, :, TIME_STRIDE:], ages[:, :, TIME_STRIDE:]

    def projectiles(self, last: Description, second: Tensor) -> tuple[Tensor, Tensor]:
        """Their places and headings. One that has gone does not come back within the chunk."""
        left, none, right = self.headings.detach().softmax(dim=-1).unbind(-1)
        flying, was = (none < 0.5).float(), last.headings[..., 0]
        changes = _so_far(flying - was.abs(), second)
        gone = (changes < changes.cummax(dim=2).values) | (changes < 0)
        flying = flying * (gone.float().cummax(dim=2).values[:, :, TIME_STRIDE:] == 0)
        # A new one keeps the heading of its first frame.
        earliness = torch.arange(2 * TIME_STRIDE, 0, -1, device=was.device)[:, None]
        leftward, rightward = (
            (_so_far(flying * way, second) * earliness).cummax(dim=2).values[:, :, TIME_STRIDE:]
            for way in (left >= right, left < right)
        )
        headings = (flying * torch.where(was != 0, was, (rightward - leftward).sign()))[..., None]
        return self.flights.detach() * headings.abs(), headings

    def error(self, real: Description, last: Description) -> Tensor:
        steps = (real.levels - last.levels).long()
        # A gauge that goes back to any level but the first has shown a picture that the codec does not know.
        moves = torch.where((steps < 0) & (real.levels == 0), MOVES - 1, steps.clamp(0, MOVES - 2))
        return self._against(moves.flatten(), (real.headings + 1).long().flatten(), real.flights, real.headings.abs())

    def divergence(self, teacher: "Events") -> Tensor:
        """`error` with the teacher's odds in place of what happened, less what the teacher itself would get."""
        moves, headings = (logits.softmax(dim=-1) for logits in teacher[:2])
        wanted = moves.flatten(0, 3), headings.flatten(0, 3), teacher.flights, 1 - headings[..., 1:2]
        return self._against(*wanted) - teacher._against(*wanted)

    def _against(self, moves: Tensor, headings: Tensor, flights: Tensor, flying: Tensor) -> Tensor:
        return (
            _GAUGE_WEIGHT * F.cross_entropy(self.moves.flatten(0, 3), moves)
            + _HEADING_WEIGHT * F.cross_entropy(self.headings.flatten(0, 3), headings)
            + _FLIGHT_WEIGHT * (F.smooth_l1_loss(self.flights, flights, reduction="none") * flying).mean()
        )
