"""What an agent makes out in a frame: the bots' back-projection of the portraits' colours, as a graph can run it."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from ..collectors.bots.sight import colour_weights
from ..episodes.cast import Cast
from ..episodes.frames import Frames, cut_out, size_of
from ..episodes.game import FighterTelemetry, Telemetry
from ..episodes.keys import PLAYERS

GRID = (64, 48)
"""It looks at this many pixels of a frame of any size."""
_SHADES = 16
_COLOURS = _SHADES**3
_FAINT, _SURE = 0.35, 0.7
"""Shares of a colour's pixels: where it begins to count as a fighter's, and where it counts in full."""
_PATCH, _FLYING = 3, 0.5
"""A projectile makes a square of this side at least this novel."""
_RARE = 2e-5
"""A colour that is this share of all pixels is half novel."""


class Sighting(NamedTuple):
    masks: Tensor
    """[B, 3, h, w]: its own fighter, the other, and colours that no start shows, such as a projectile's."""
    places: Tensor
    """[B, 2, 2]: x and y of the two fighters, on the grid."""


class Sight(nn.Module):
    weights: Tensor
    """[identities, colours]: from 0 to 1, how surely a pixel of that colour is that identity's fighter."""
    novel: Tensor
    """[colours]."""
    pixels: Tensor
    """Where the grid's pixels lie in a flat frame."""

    def __init__(self, cast: Cast) -> None:
        super().__init__()
        frames, size = np.stack([start.frame for start in cast.starts]), size_of(cast.starts[0].frame)
        columns, rows = (torch.arange(cells) * side // cells for cells, side in zip(GRID, size, strict=True))
        self.register_buffer("pixels", (rows[:, None] * size[0] + columns).flatten())
        self.register_buffer("weights", torch.stack([_weights(cast, name) for name in cast.portraits]))
        seen = _blurred(
            torch.bincount(_colours(self._sampled(torch.from_numpy(frames))).flatten(), minlength=_COLOURS).float()
        )
        self.register_buffer("novel", _RARE / (_RARE + seen / seen.sum()))

    def forward(self, frames: Tensor, identities: Tensor) -> Sighting:
        """uint8 `frames` [B, H, W, 3], and `identities` [B, 2]: the number of its own, and of the other's."""
        colours = _colours(self._sampled(frames))
        own, other = (
            _looked_up(self.weights, numbers[:, None] * _COLOURS + colours) for numbers in identities.unbind(1)
        )
        # What both have, such as an outline, says nothing about which is which.
        layers = [(own - other).clamp(min=0), (other - own).clamp(min=0), _looked_up(self.novel, colours)]
        masks = torch.unflatten(torch.stack(layers, dim=1), -1, GRID[::-1])
        return Sighting(masks, torch.stack([_middle(masks[:, :PLAYERS].sum(dim=axis)) for axis in (2, 3)], dim=-1))

    def telemetry(self, frames: Frames, identities: NDArray[np.int64]) -> list[Telemetry]:
        """As much as it can see. A patch of novel colours is a projectile, and both are taken to have thrown it."""
        masks, places = self(torch.from_numpy(frames), torch.from_numpy(identities))
        sides = torch.stack([masks[:, :PLAYERS].sum(dim=axis).clamp(max=1).sum(dim=-1) for axis in (2, 3)], dim=-1)
        novelty, spot = F.avg_pool2d(masks[:, PLAYERS], _PATCH, 1, 1).flatten(1).max(dim=1)
        flights = torch.stack([spot % GRID[0], spot // GRID[0]], dim=-1)[:, None] + 0.5
        centres, sides = torch.cat([places, flights], dim=1), F.pad(sides, (0, 0, 0, 1), value=_PATCH)
        scale = torch.tensor([frames.shape[2] / GRID[0], frames.shape[1] / GRID[1]] * 2)
        boxes = (torch.cat([centres - sides / 2, centres + sides / 2], dim=-1) * scale).tolist()
        return [
            Telemetry(
                tuple(FighterTelemetry(tuple(box), None, None, tuple(thrown) if flies else None) for box in fighters),
                False,
            )
            for (*fighters, thrown), flies in zip(boxes, (novelty > _FLYING).tolist(), strict=True)
        ]

    def _sampled(self, frames: Tensor) -> Tensor:
        return frames.flatten(1, 2).index_select(1, self.pixels).float()


def _weights(cast: Cast, name: str) -> Tensor:
    """From its boxes in the starts, or its portrait where the game has none."""
    seen = [(start.frame, player) for start in cast.starts for player in start.players if player.name == name]
    if not seen:
        return torch.zeros(_COLOURS)
    fighter = [(cut_out(frame, one.box) if one.box else one.portrait).reshape(-1, 3) for frame, one in seen]
    # An engine's colours are a few levels off the game's, so every second of the bots' shades is used.
    pixels = [(one & 0xF0).astype(np.uint8) for one in (np.concatenate(fighter), np.stack([pair[0] for pair in seen]))]
    shares = torch.from_numpy(colour_weights(*pixels)).view([2 * _SHADES] * 3)[::2, ::2, ::2]
    return ((shares.flatten() - _FAINT) / (_SURE - _FAINT)).clamp(0, 1)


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
