"""Finds the sprite of a sheet, and the place for it, that explain most of a frame's foreground.

All of a row's poses are tried coarsely where the foreground is densest, and the best few then pixel by pixel.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from .sheet import OPAQUE, Sheet, flat_places, vectors

_PLACES, _CANDIDATES = 40, 12
_EDGE_PIXELS = 48
"""A sprite's first pixels, which are enough to line it up."""
_WORTH = 3.5
"""What a pixel of the foreground gains by being drawn in its own colour, beside being drawn at all."""
_NEAR_BEST = 0.6
"""A coarse score with this share of the best has a say in where, between cells, the sprite lies."""


class Match(NamedTuple):
    sprite: Tensor
    """[N]."""
    corner: Tensor
    """[N, 2], of its window in the frame."""
    fit: Tensor
    """[N]: 1 if the frame shows all of it exactly, and 0 if it explains nothing."""

    def where(self, chosen: Tensor, other: "Match") -> "Match":
        """`other` for the frames `chosen` [N]."""
        return Match(
            torch.where(chosen, other.sprite, self.sprite),
            torch.where(chosen[:, None], other.corner, self.corner),
            torch.where(chosen, other.fit, self.fit),
        )


def evidence(frames: Tensor, foreground: Tensor) -> Tensor:
    """uint8 [N, H, W, 3] and a mask [N, H, W] -> [N, 5, H, W]: the foreground's `vectors`, and a weight of 1.

    Multiply it by 0 wherever something else is known to be in the way.
    """
    planes = F.pad(frames.permute(0, 3, 1, 2).contiguous().float(), (0, 0, 0, 0, 0, 2), value=64 * (2 + OPAQUE))
    planes = planes.mul_(1 / 64).sub_(2).mul_(foreground[:, None])
    planes[:, 4] = 1
    return planes


class Search:
    def __init__(self, sheet: Sheet, pixels: Tensor) -> None:
        """In that `evidence`."""
        self.sheet, self.pixels, (down, across) = sheet, pixels, sheet.coarse.shape[3:]
        self.cell = cell = sheet.window.shape[0] // down
        rows, columns = (side // cell for side in pixels.shape[2:])
        strips = torch.unflatten(pixels[:, :, : rows * cell], 2, (rows, cell)).sum(dim=3)
        summing = torch.arange(pixels.shape[3], device=pixels.device)[:, None] // cell == _range(columns, pixels)
        cells = strips @ (summing / cell**2)
        mass = F.pad(cells[:, 3], (1, 1, 1, 1))
        mass = mass[:, 2:] + 2 * mass[:, 1:-1] + mass[:, :-2]
        best = (mass[..., 2:] + 2 * mass[..., 1:-1] + mass[..., :-2]).flatten(1).topk(min(_PLACES, rows * columns))[1]
        x, y = best % columns, best // columns
        self.corners = torch.stack([x - across // 2, y - down // 2], dim=-1).float()
        padded = F.pad(_levelled(cells), (across // 2, across, down // 2, down))
        within = _range(5, x)[:, None, None] * padded.shape[2] + _range(down, x)[:, None]
        within = (within * padded.shape[3] + _range(across, x)).flatten()
        places = (y * padded.shape[3] + x)[..., None] + within
        self.patches = padded.flatten(1).gather(1, places.flatten(1)).view_as(places)

    def best(self, row: Tensor) -> Match:
        """Among the poses of the sheet's `row` [1]."""
        sheet, places = self.sheet, self.corners
        scores = self.patches @ sheet.coarse.index_select(0, row)[0].flatten(1).T
        most, poses = scores.amax(dim=1).topk(min(_CANDIDATES, sheet.poses), dim=1)
        scores = scores.gather(2, poses[:, None].expand(-1, scores.shape[1], -1)).mT
        peaks = places.gather(1, scores.argmax(dim=2)[..., None].expand(-1, -1, 2))
        beside = (places[:, None] - peaks[:, :, None]).abs().amax(dim=-1) <= 1
        says = beside * (scores - most[..., None] + (1 - _NEAR_BEST) * most.abs()[..., None] + 1e-6).clamp(min=0)
        corners = (self.cell * (says @ places) / says.sum(dim=2, keepdim=True).clamp(min=1e-9)).round().long()

        sprites, nine = row * sheet.poses + poses, _range(9, poses)
        spots, colours = (table.index_select(0, sprites.flatten()) for table in (sheet.spots, sheet.colours))
        spots, wanted = (
            torch.unflatten(part, 0, sprites.shape) for part in (spots.long(), vectors(colours.float(), 1))
        )
        energies = wanted.square().sum(dim=2, keepdim=True)
        weights, nudges = torch.cat([2 * wanted, -energies], dim=2), torch.stack([nine % 3, nine // 3], dim=1) - 1
        # Coarser cells leave more to climb.
        for _ in range(1 + (self.cell - 1) // 4):
            tried = corners[:, :, None] + nudges
            nudge = self._gains(tried, spots[..., :_EDGE_PIXELS], weights[..., :_EDGE_PIXELS]).argmax(dim=2)
            corners = corners + nudges[nudge]
        gain, kept = self._gains(corners[:, :, None], spots, weights).max(dim=1)
        most = (OPAQUE + _WORTH / OPAQUE) * wanted[:, :, 3].sum(dim=-1)
        fit = (gain / most.gather(1, kept).clamp(min=1e-6)).clamp(min=0)[:, 0]
        corner = corners.gather(1, kept[..., None].expand(-1, -1, 2))[:, 0]
        return Match(torch.where(fit > 0, sprites.gather(1, kept)[:, 0], row * sheet.poses), corner, fit)

    def _gains(self, corners: Tensor, spots: Tensor, weights: Tensor) -> Tensor:
        """[N, M, S]: by how much sprites of `spots` [N, M, 2, n] at `corners` [N, M, S, 2] lessen the squared error."""
        places, inside = flat_places(corners, spots[:, :, None], self.pixels.shape[2:])
        shown = self.pixels.flatten(2).gather(2, places.flatten(1)[:, None].expand(-1, 5, -1))
        products = torch.unflatten(_levelled(shown), 2, places.shape[1:]) * weights.transpose(1, 2)[:, :, :, None]
        return (products.sum(dim=1) * inside).sum(dim=-1)


def _levelled(pixels: Tensor) -> Tensor:
    """`evidence` [N, 5, ...] in which every colour is worth the same, or the most vivid fighter would draw both."""
    share = pixels[:, 3] / OPAQUE
    pixels[:, 3] += (_WORTH * share - pixels[:, :3].square().sum(dim=1) / share.clamp(min=1e-3)) / (2 * OPAQUE)
    return pixels


def _range(count: int, like: Tensor) -> Tensor:
    return torch.arange(count, device=like.device)
