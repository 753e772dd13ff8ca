"""Learns the displays: the pixels that keep a change, the colours that they show, and which of them change together."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from ...models.codecs.colours import differs
from ...models.codecs.displays import PICTURES, SUCCESSORS, Displays, colour_numbers

_COLOURS, _FEWEST, _MOST_GROUPS, _RECENT, _NEAR = 12, 2, 256, 32, 3
_KEPT_SHARE, _RESTLESS_SHARE = 0.6, 0.2


class Changes(NamedTuple):
    """Moments [N] in flat frames."""

    frames: Tensor
    unusual: Tensor
    """[N, pixels]: not the backdrop's usual colour."""
    kept: Tensor
    """Still the same colour a chunk later."""
    visible: Tensor
    """With no fighter near."""


def display_pixels(moments: Sequence[Changes]) -> Tensor:
    """What moves is gone a chunk later, and is seldom at one pixel. A display keeps its change, or is never at rest."""
    visible, unusual, kept = (
        torch.stack([part.sum(dim=0) for part in parts]).sum(dim=0)
        for parts in (
            (some.visible for some in moments),
            (some.visible & some.unusual for some in moments),
            (some.visible & some.unusual & some.kept for some in moments),
        )
    )
    takes = torch.stack([(some.visible & some.unusual).any(dim=0) for some in moments]).sum(dim=0)
    lasting = (kept > _KEPT_SHARE * unusual) | (unusual > _RESTLESS_SHARE * visible)
    return (lasting & (takes >= min(_FEWEST, len(moments)))).nonzero()[:, 0]


class _Group(NamedTuple):
    pixels: list[int]
    corners: NDArray[np.int64]
    """[2, 2]: the least x and y of those, and the most."""
    pictures: NDArray[np.int64]
    """[pictures, pixels]: the numbers of their colours."""
    shown: NDArray[np.int64]
    """[N]: the picture at each moment, counted from 1, or 0 where it is unknown."""


def find_displays(
    moments: Sequence[Changes], displays: Displays, among: Tensor | None = None, moving: Tensor | None = None
) -> None:
    """`among` [pixels] says which may be in one, and `moving` behind which the stage scrolls."""
    pixels = display_pixels(moments)
    if not len(pixels := pixels if among is None else pixels[among[pixels]]):
        return
    shown, unusual, _, visible = (
        torch.cat([part[:, pixels] for part in parts]) for parts in zip(*moments, strict=True)
    )
    palettes = _palettes(shown, unusual & visible)
    pieces = zip(torch.split(shown, 64), torch.split(unusual, 64), strict=True)
    numbers = torch.cat([colour_numbers(some, palettes, theirs) for some, theirs in pieces])
    places = [divmod(pixel, displays.in_front.shape[1])[::-1] for pixel in pixels.tolist()]
    if moving is not None:
        visible &= unusual | (numbers == 0) | ~moving[pixels]
    columns = torch.where(visible, numbers, -1).T.numpy()
    groups = _merged(_absorbed(list(map(_alone, range(len(places)), places, columns))))
    groups = sorted(groups, key=_worth, reverse=True)[: displays.count]
    if not groups:
        return
    kept, most = [pixel for group in groups for pixel in group.pixels], max(len(group.pictures) for group in groups)
    # The commonest picture comes first, and stands for the numbers that a display does not have.
    orders = [np.argsort(-np.bincount(group.shown, minlength=1 + len(group.pictures))[1:]) for group in groups]
    pictures = [
        group.pictures[np.pad(order, (0, most - len(order)), constant_values=order[0])]
        for group, order in zip(groups, orders, strict=True)
    ]
    displays.fill(
        pixels=pixels[kept],
        owners=torch.tensor([number for number, group in enumerate(groups) for _ in group.pixels]),
        palettes=palettes[kept],
        pictures=torch.from_numpy(np.hstack(pictures)),
    )


def _palettes(shown: Tensor, wanted: Tensor) -> Tensor:
    """uint8 [N, n, 3] -> [n, colours, 3]: after an unused first, each pixel's commonest colours where `wanted`."""
    palettes = torch.zeros(shown.shape[1], _COLOURS, 3, dtype=torch.uint8)
    for palette, pixel, some in zip(palettes, shown.transpose(0, 1), wanted.T, strict=True):
        _, firsts, counts = np.unique((pixel[some].long() @ 256 ** torch.arange(3)).numpy(), True, False, True)
        order = np.argsort(-counts)[: 4 * _COLOURS]
        colours, counts = pixel[some][firsts[order]], counts[order]
        alike = ~differs(colours[:, None], colours).numpy()
        chosen: list[int] = []
        for number in range(len(colours)):
            if not alike[number][chosen].any() and (not chosen or counts[alike[number]].sum() >= _FEWEST):
                chosen.append(number)
        palette[1:] = colours[(chosen + chosen[:1] * _COLOURS)[: _COLOURS - 1]]
    return palettes[:, : 2 + int((palettes[:, 1:] != palettes[:, 1:2]).any(dim=2).sum(dim=1).max())]


def _alone(pixel: int, place: tuple[int, int], numbers: NDArray[np.int64]) -> _Group:
    seen = np.flatnonzero(np.bincount(numbers + 1, minlength=1 + _COLOURS)[1:] >= _FEWEST)
    renumbered = np.zeros(1 + _COLOURS, np.int64)
    renumbered[1 + seen] = 1 + np.arange(len(seen))
    return _Group([pixel], np.array([place, place]), seen[:, None], renumbered[numbers + 1])


def _counts(first: _Group, second: _Group) -> NDArray[np.int64]:
    """[first's pictures, second's]: how often they are seen at once."""
    rows, columns = len(first.pictures) + 1, len(second.pictures) + 1
    return np.bincount(first.shown * columns + second.shown, minlength=rows * columns).reshape(rows, -1)[1:, 1:]


def _together(counts: NDArray[np.int64]) -> NDArray[np.bool_]:
    """The pairs of pictures that a joint display would have. Every picture has a partner."""
    pairs = counts >= _FEWEST
    for some, table in ((pairs, counts), (pairs.T, counts.T)):
        lone = ~some.any(axis=1)
        some[lone, table[lone].argmax(axis=1)] = True
    return pairs


def _joined(first: _Group, second: _Group) -> _Group:
    pairs = _together(_counts(first, second))
    table = np.pad(pairs * pairs.cumsum().reshape(pairs.shape), (1, 0))
    # Where one part is hidden, the other tells the picture if it has only one partner.
    table[1:, 0] = table[1:].max(axis=1) * (pairs.sum(axis=1) == 1)
    table[0, 1:] = table[:, 1:].max(axis=0) * (pairs.sum(axis=0) == 1)
    pictures = np.hstack([group.pictures[some] for group, some in zip((first, second), pairs.nonzero(), strict=True)])
    corners = np.sort(np.vstack([first.corners, second.corners]), axis=0)[[0, -1]]
    return _Group(first.pixels + second.pixels, corners, pictures, table[first.shown, second.shown])


def _worth(group: _Group) -> float:
    """The pixels that it puts right, at each moment."""
    uses = np.bincount(group.shown, minlength=1 + len(group.pictures))[1:]
    return float(uses @ (group.pictures > 0).sum(axis=1))


def _absorbed(pixels: Sequence[_Group]) -> list[_Group]:
    """A pixel joins a recent group if that needs no more pictures for it. That leaves few enough to pair up."""
    groups: list[_Group] = []
    for pixel in filter(_worth, pixels):
        for place in range(-1, -1 - min(len(groups), _RECENT), -1):
            count = _together(_counts(groups[place], pixel)).sum()
            if count == len(groups[place].pictures) and _tells(groups[place], pixel):
                pixel = _joined(groups.pop(place), pixel)
                break
        groups.append(pixel)
    return sorted(groups, key=_worth, reverse=True)[:_MOST_GROUPS]


def _tells(group: _Group, pixel: _Group) -> bool:
    """Whether they are seen together at most of the moments at which the pixel shows its rarest colour."""
    rarest = 1 + np.bincount(pixel.shown, minlength=1 + len(pixel.pictures))[1:].argmin()
    seen = group.shown[pixel.shown == rarest] > 0
    return bool(2 * seen.sum() > len(seen))


def _merged(first_groups: Sequence[_Group]) -> list[_Group]:
    """Two neighbours become one if it has no more pictures than they have. A bar's parts do, and two digits do not."""

    def growth(first: _Group, second: _Group) -> tuple[float, float]:
        """Between equals, the two that depend more on each other go first."""
        count = int(_together(counts := _counts(first, second)).sum())
        gap = np.maximum(first.corners[0] - second.corners[1], second.corners[0] - first.corners[1]).max()
        follows = count == max(counts.shape) and _tells(first, second) and _tells(second, first)
        if count > PICTURES or not counts.any() or not (gap <= _NEAR or follows):
            return np.inf, 0
        joint = counts / counts.sum()
        dependence = np.abs(joint - np.outer(joint.sum(axis=1), joint.sum(axis=0))).sum()
        return count / (len(first.pictures) + len(second.pictures)), -dependence

    groups = dict(enumerate(first_groups))
    costs = {(one, other): growth(groups[one], groups[other]) for one, other in combinations(groups, 2)}
    while costs and costs[pair := min(costs, key=costs.__getitem__)][0] <= 1:
        joined = _joined(groups.pop(pair[0]), groups.pop(pair[1]))
        costs = {others: cost for others, cost in costs.items() if others[0] in groups and others[1] in groups}
        costs |= {(number, pair[0]): growth(group, joined) for number, group in groups.items()}
        groups[pair[0]] = joined
    return list(groups.values())


def count_successors(displays: Displays, before: Tensor, after: Tensor) -> None:
    """From the pictures [N, displays] at some moments and a little later."""
    for display in range(displays.count):
        counts = torch.bincount(before[:, display] * PICTURES + after[:, display], minlength=PICTURES**2)
        counts = counts.view(PICTURES, PICTURES).float()
        stays, own = counts.diagonal().clone(), displays.pictures[:, displays.owners == display]
        own = torch.cat([own, own[:1].expand(PICTURES - len(own), -1)])
        apart = (own[:, None] != own).sum(dim=-1)
        # A picture that seldom changed is followed by those most like it, after all that were seen to.
        unused = ((apart[0] == 0) & (torch.arange(PICTURES) > 0)) | (apart == 0)
        weights = torch.where(unused, 1e-9, counts + 0.1 / (1 + apart.argsort(dim=1).argsort(dim=1)))
        likeliest = weights.topk(SUCCESSORS, dim=1).indices
        order = (apart + 1e6 * (weights < 1) + 1e7 * unused).gather(1, likeliest).argsort(dim=1, stable=True)
        successors = likeliest.gather(1, order)
        displays.successors[display] = torch.where(
            unused.gather(1, successors), torch.arange(PICTURES)[:, None], successors
        )
        rate = (1 - stays.sum() / counts.sum()).clamp(1e-4, 0.5).logit()
        displays.odds[display] = F.pad(weights.gather(1, successors).log(), (1, 0), value=float(rate))
