"""Learns a sprite sheet from cut-outs, as k-means does. A row grows by the cut-outs that best stand for others."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from ....models.codecs.layered.codec import widen
from ....models.codecs.layered.sheet import EMBEDDING_WIDTH, Sheet, vectors
from .cutouts import centred, centres_of

_CANDIDATES, _PIECE = 1200, 256
_WORTH = 0.15
"""A new sprite must explain, over all the cut-outs, this share of what one usually holds."""
_CLEAR, _CLOSE = 0.15 * 255, 0.02


class Cutouts(NamedTuple):
    """Of one row."""

    pixels: Tensor
    """uint8 [N, h, w, 5]."""
    poses: Tensor
    """[N]: that which each was matched with, or 0."""
    takes: Tensor
    """[N]: the number of the episode that each is from."""


def improve(cutouts: Cutouts, before: Tensor, most: int) -> Tensor:
    """A row of at most `most` sprites, float [n, h, w, 4]: the mean of each pose's cut-outs, and then new ones.

    Poses of the row `before` that no cut-out shows fill what room is left.
    """
    pixels, poses = cutouts.pixels, cutouts.poses
    order = torch.randperm(len(poses), generator=torch.Generator().manual_seed(0))
    usual = float(vectors(pixels[order[:_PIECE], ..., :4].float()).square().sum(dim=(1, 2, 3)).median())
    # The second mean hardly counts a cut-out that is unlike the first, which would blur it.
    errors = _fitted(cutouts, before, torch.ones(len(poses)))[1]
    means, errors = _fitted(cutouts, before, (errors / usual + _CLOSE) ** -2)
    uses = torch.bincount(poses, minlength=1 + len(before))[1:]
    known = means[1:][uses.argsort(descending=True, stable=True)]
    used = min(int((uses > 1).sum()), most)
    # Before there is a sprite, the largest errors are those of the largest blobs.
    worst = errors.argsort(descending=True, stable=True)[:_CANDIDATES] if used else order[:_CANDIDATES]
    candidates = centred(pixels[worst], pixels.shape[1:3]).float()
    whole = ((widen(candidates[..., 3]) * (1 - candidates[..., 4])).sum(dim=(1, 2)) == 0) & bool(used)
    new = _exemplars(candidates, errors[worst], cutouts.takes[worst], whole, most - used, _WORTH * usual)
    row = torch.cat([known[:used], candidates[new][..., :4], known[used:]])
    return row[row[..., 3].amax(dim=(1, 2)) > 0][:most]


def _fitted(cutouts: Cutouts, before: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Each pose's weighted mean, and each cut-out's squared error from that."""
    pieces = list(zip(*(torch.split(part, _PIECE) for part in (cutouts.pixels, cutouts.poses, weights)), strict=True))
    # A pixel that all of a pose's cut-outs have hidden stays as it was.
    sums = 1e-3 * F.pad(F.pad(before, (0, 1), value=1), (0, 0, 0, 0, 0, 0, 1, 0))
    for pixels, poses, some in pieces:
        sums.index_add_(0, poses, pixels * some[:, None, None, None])
    means = sums[..., :4] / sums[..., 4:].clamp(min=1e-6)
    means = means * (means[..., 3:] > _CLEAR)
    means[0] = 0
    planes, errors = means.permute(0, 3, 1, 2).contiguous(), []
    for pixels, poses, _ in pieces:
        shown = pixels.permute(0, 3, 1, 2).contiguous()
        errors.append((vectors(shown[:, :4] - planes[poses], 1).square().sum(dim=1) * shown[:, 4]).sum(dim=(1, 2)))
    return means, torch.cat(errors)


def _exemplars(cutouts: Tensor, errors: Tensor, takes: Tensor, whole: Tensor, most: int, worth: float) -> list[int]:
    """Greedily, the cut-outs that would most lessen the `errors` in other episodes, or their own if `whole`."""
    pixels, known = vectors(cutouts[..., :4]), cutouts[..., 4].flatten(1)
    energies = pixels.square().sum(dim=-1).flatten(1)
    distances = known @ energies.T - 2 * pixels.flatten(1) @ pixels.flatten(1).T + energies.sum(dim=1, keepdim=True)
    gains = (errors[:, None] - distances).clamp(min=0) * (
        (takes[:, None] != takes) | whole.diag() | (takes == takes[0]).all()
    )
    chosen: list[int] = []
    while len(chosen) < most:
        total, best = gains.sum(dim=0).max(dim=0)
        if total <= worth:
            break
        chosen.append(int(best))
        helped = (errors - distances[:, best]).clamp(min=0)
        errors, rows = errors - helped, helped > 0
        gains[rows] = (gains[rows] - helped[rows, None]).clamp(min=0)
        gains[:, best] = 0
    return chosen


def fill(sheet: Sheet, rows: Sequence[Tensor], cell: int) -> None:
    """With rows of sprites [n, h, w, 4], which become poses 1 to n."""
    dense = torch.stack([F.pad(row, (0, 0, 0, 0, 0, 0, 1, sheet.poses - 1 - len(row))) for row in rows]).round()
    sprites, (height, width) = dense.flatten(0, 1), dense.shape[2:4]
    opacities = sprites[..., 3].flatten(1)
    planes = vectors(sprites).permute(0, 3, 1, 2)
    beside = (planes.roll(step, axis) for step in (-1, 1) for axis in (2, 3))
    edges = reduce(torch.add, ((planes - other).abs().sum(dim=1) for other in beside))
    # By chance too, or they would all be on its sharpest side.
    ranks = (edges + 1e-3).flatten(1) * (0.2 + torch.rand(height * width, generator=torch.Generator().manual_seed(0)))
    spots = (ranks * (opacities > 0)).topk(max(int((opacities > 0).sum(dim=1).max()), 1), dim=1).indices
    coarse = F.avg_pool2d(planes, cell)
    coarse = torch.cat([2 * coarse, -coarse.square().sum(dim=1, keepdim=True)], dim=1)
    # An empty pose would otherwise crowd out every one that fits badly.
    coarse[opacities.amax(dim=1) == 0, 4] = -1e3
    sheet.fill(
        spots=torch.stack([spots % width, spots // width], dim=1),
        colours=sprites.flatten(1, 2).mT.gather(2, spots[:, None].expand(-1, 4, -1)),
        origins=centres_of(sprites[..., 3]),
        coarse=torch.unflatten(coarse, 0, dense.shape[:2]).contiguous(),
        window=torch.zeros(height, width),
        embeddings=torch.zeros(len(sprites), EMBEDDING_WIDTH),
    )


def embed(sheet: Sheet, rows: Sequence[Tensor]) -> None:
    """Principal components of the blurred sprites, less each identity's own colour, so that a cast shares its moves."""
    parts = []
    for row in rows:
        pixels = vectors(centred(row, row.shape[1:3])) if len(row) else row
        colour = pixels.sum(dim=(0, 1, 2)) / pixels[..., 3].sum().clamp(min=1e-6)
        pixels = torch.cat([(pixels - colour * pixels[..., 3:])[..., :3] / 2, pixels[..., 3:]], dim=-1)
        parts.append(F.avg_pool2d(pixels.permute(0, 3, 1, 2), 3, 1, 1).flatten(1))
    flat = torch.cat(parts)
    if len(flat):
        flat = flat - flat.mean(dim=0)
        values, directions = (part[..., -EMBEDDING_WIDTH:] for part in torch.linalg.eigh(flat @ flat.T))
        embeddings = F.normalize(directions * values.clamp(min=0) ** 0.35, dim=1).flip(1)
        numbers = torch.cat([number * sheet.poses + 1 + torch.arange(len(row)) for number, row in enumerate(rows)])
        sheet.embeddings[numbers, : embeddings.shape[1]] = embeddings
