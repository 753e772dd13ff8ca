"""How an agent tells its own fighter from the other: by the colours that move with each identity's keys.

The engine alone shows which those are. It plays each start once with no keys, and again with one player jumping.
"""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from ..episodes.frames import Frames, Size
from ..episodes.game import FighterTelemetry, Telemetry
from ..episodes.keys import CHUNK_FRAMES, PLAYERS, ROW, Key
from ..models.engine import StreamingEngine

GRID = (64, 48)
"""It looks at this many pixels of a frame of any size."""
_SHADES = 16
_COLOURS = _SHADES**3
_CHANGED, _STARTS_AT_ONCE, _MOST_STARTS = 24, 16, 128
_FAINT, _SURE = 0.35, 0.7
"""Of the best colour's share of changed pixels: where a colour begins to count as a fighter's, and counts in full."""
_PATCH, _FLYING = 3, 0.5
"""A projectile makes a square of this side at least this strange."""
_RARE = 2e-5
"""A colour that is this share of all pixels is half strange."""


class Sighting(NamedTuple):
    covers: Tensor
    """[B, 3, h, w]: its own fighter, the other, and colours that no start shows, such as a projectile's."""
    places: Tensor
    """[B, 2, 2]: x and y of the two fighters, on the grid."""


class Sight(nn.Module):
    claims: Tensor
    """[identities, colours]: from 0 to 1, how surely a pixel of that colour is that identity's fighter."""
    strange: Tensor
    """[colours]."""
    pixels: Tensor
    """Where the grid's pixels lie in a flat frame."""

    def __init__(self, size: Size, identities: int) -> None:
        super().__init__()
        columns, rows = (torch.arange(cells) * side // cells for cells, side in zip(GRID, size, strict=True))
        self.register_buffer("pixels", (rows[:, None] * size[0] + columns).flatten())
        self.register_buffer("claims", torch.zeros(identities, _COLOURS))
        self.register_buffer("strange", torch.zeros(_COLOURS))

    @classmethod
    def of(cls, engine: StreamingEngine) -> "Sight":
        names, starts = list(engine.bundle.cast.portraits), engine.starts[:_MOST_STARTS]
        sight = cls(engine.size, len(names))
        seen, moved = torch.zeros(2, len(names), _COLOURS)
        for first in range(0, len(starts), _STARTS_AT_ONCE):
            match = engine.start_batch(some := starts[first : first + _STARTS_AT_ONCE])
            keys = np.zeros((1 + PLAYERS, len(some), CHUNK_FRAMES, *ROW), bool)
            for player in range(PLAYERS):
                keys[1 + player, :, :, player, Key.JUMP] = True
            before, endings = match.snapshot(), []
            for rows in keys:
                match.restore(before)
                endings.append(sight._sampled(torch.from_numpy(match.step(rows, shown=[-1])[:, 0])))
            for player, ending in enumerate(endings[1:]):
                identities = torch.tensor([names.index(start.players[player].name) for start in some])
                changed = ((ending - endings[0]).abs().amax(dim=-1) > _CHANGED).flatten().float()
                for pixels in (endings[0], ending):
                    entries = (identities[:, None] * _COLOURS + _colours(pixels)).flatten()
                    seen += torch.bincount(entries, minlength=seen.numel()).view_as(seen)
                    moved += torch.bincount(entries, changed, seen.numel()).view_as(seen)
        seen, moved = _blurred(seen), _blurred(moved)
        shares = moved / (seen + _RARE * seen.sum(dim=1, keepdim=True) + 1)
        shares /= shares.amax(dim=1, keepdim=True).clamp(min=1e-6)
        sight.claims = ((shares - _FAINT) / (_SURE - _FAINT)).clamp(0, 1)
        sight.strange = _RARE / (_RARE + seen.sum(dim=0) / seen.sum())
        return sight

    def forward(self, frames: Tensor, identities: Tensor) -> Sighting:
        """uint8 `frames` [B, H, W, 3], and `identities` [B, 2]: the number of its own, and of the other's."""
        colours = _colours(self._sampled(frames))
        own, other = (
            _looked_up(self.claims, numbers[:, None] * _COLOURS + colours) for numbers in identities.unbind(1)
        )
        # What both have, such as an outline, says nothing about which is which.
        layers = [(own - other).clamp(min=0), (other - own).clamp(min=0), _looked_up(self.strange, colours)]
        covers = torch.unflatten(torch.stack(layers, dim=1), -1, GRID[::-1])
        return Sighting(covers, torch.stack([_middle(covers[:, :PLAYERS].sum(dim=axis)) for axis in (2, 3)], dim=-1))

    def telemetry(self, frames: Frames, identities: NDArray[np.int64]) -> list[Telemetry]:
        """As much as it can see. A patch of strange colours is a projectile, and both are taken to have thrown it."""
        covers, places = self(torch.from_numpy(frames), torch.from_numpy(identities))
        sides = torch.stack([covers[:, :PLAYERS].sum(dim=axis).clamp(max=1).sum(dim=-1) for axis in (2, 3)], dim=-1)
        strangest, spot = F.avg_pool2d(covers[:, PLAYERS], _PATCH, 1, 1).flatten(1).max(dim=1)
        flights = torch.stack([spot % GRID[0], spot // GRID[0]], dim=-1)[:, None] + 0.5
        centres, sides = torch.cat([places, flights], dim=1), F.pad(sides, (0, 0, 0, 1), value=_PATCH)
        scale = torch.tensor([frames.shape[2] / GRID[0], frames.shape[1] / GRID[1]] * 2)
        boxes = (torch.cat([centres - sides / 2, centres + sides / 2], dim=-1) * scale).tolist()
        return [
            Telemetry(
                tuple(FighterTelemetry(tuple(box), None, None, tuple(thrown) if flies else None) for box in fighters),
                False,
            )
            for (*fighters, thrown), flies in zip(boxes, (strangest > _FLYING).tolist(), strict=True)
        ]

    def _sampled(self, frames: Tensor) -> Tensor:
        return frames.flatten(1, 2).index_select(1, self.pixels).float()


def _colours(pixels: Tensor) -> Tensor:
    return ((pixels * (_SHADES / 256)).floor() @ pixels.new_tensor([_SHADES**2, _SHADES, 1])).long()


def _looked_up(table: Tensor, entries: Tensor) -> Tensor:
    return table.flatten().index_select(0, entries.flatten()).view(entries.shape)


def _blurred(counts: Tensor) -> Tensor:
    """The real game's colours are a few levels off the engine's, and so may fall in the next shade."""
    cube, taps = counts.view(-1, 1, _SHADES, _SHADES, _SHADES), torch.tensor([0.1, 0.8, 0.1])
    return F.conv3d(cube, torch.einsum("r,g,b->rgb", taps, taps, taps)[None, None], padding=1).view_as(counts)


def _middle(profiles: Tensor) -> Tensor:
    """[..., n] -> [...]: the middle of what lies near the densest spot, so that stray pixels do not pull on it."""
    along = torch.arange(profiles.shape[-1]) + 0.5
    apart = (along[:, None] - along).abs() / len(along)
    densest = (profiles @ F.relu(1 - 8 * apart)).argmax(dim=-1, keepdim=True) + 0.5
    near = profiles * ((along - densest).abs() < len(along) / 3) + 1e-6
    return (near * along).sum(dim=-1) / near.sum(dim=-1)
