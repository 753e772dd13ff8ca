"""Finds a game's gauges from pixels alone.

A gauge is a patch of pixels that seldom change, which shows one of a few pictures and goes through them in one order.
Fighters fail the first test, and scenery that scrolls to and fro fails the last.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from scipy import ndimage
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from ....models.codecs.layered.config import GAUGES
from ....models.codecs.layered.description import MOST_LEVELS
from ....models.codecs.layered.gauges import Gauges, differ

_HOLD = 8
"""Frames. A picture that never shows for this long is a fighter passing in front, or a bar on its way."""
_SLOWNESS, _RESTLESSNESS = 0.25, 0.1
_FEWEST_LEVELS, _FEWEST_MOVES, _MOVES_A_VIDEO = 3, 6, 0.25
"""Fewer moves could all go one way by chance."""
_LEAST_SIZE = 1 / 6
"""Against the largest gauge. A speck of scenery may pass every other test by chance."""
_CONTRAST = 48
"""In levels of 255. A gauge is there to be read, where a cloud that passes is faint."""
_TOGETHER, _SHOWN_SHARE, _FORWARD_SHARE = 0.9, 0.7, 0.9


def find_gauges(videos: Sequence[Tensor], gauges: Gauges) -> None:
    """Fills `gauges` with the largest that uint8 `videos` [T, H, W, 3] show. There may be none."""
    found, flat = [], [video.flatten(1, 2) for video in videos]
    for pixels in _patches(_slow_pixels(videos), flat):
        pictures = _levels([video[:, pixels] for video in flat])
        found += [] if pictures is None else [(pixels, pictures)]
    found = sorted(found, key=lambda gauge: -len(gauge[0]))[:GAUGES]
    found = [gauge for gauge in found if len(gauge[0]) >= _LEAST_SIZE * len(found[0][0])]
    if found:
        levels = torch.arange(max(len(pictures) for _, pictures in found))
        gauges.fill(
            pixels=torch.cat([pixels for pixels, _ in found]),
            owners=torch.cat([torch.full_like(pixels, number) for number, (pixels, _) in enumerate(found)]),
            pictures=torch.cat([pictures[levels.clamp(max=len(pictures) - 1)] for _, pictures in found], dim=1),
        )


def _slow_pixels(videos: Sequence[Tensor]) -> Tensor:
    """[H, W]: those that change far less in 8 frames than over a match, or that hold still after every change."""
    counts = torch.zeros(4, *videos[0].shape[1:3])
    for video in videos:
        sparse = video[:: _HOLD // 2]
        changed = differ(sparse[1:], sparse[:-1])
        soon, far = differ(sparse[2:], sparse[:-2]), differ(sparse, sparse.roll(len(sparse) // 2, dims=0))
        counts += torch.stack([flags.sum(dim=0) for flags in (soon, far, changed, changed[1:] & changed[:-1])])
    soon, far, changed, again = counts.unbind()
    return (soon < _SLOWNESS * far) | (again < _RESTLESSNESS * changed)


def _changes(video: Tensor) -> Tensor:
    """[T, n, 3] -> [T - 1]: whether each next frame differs."""
    return differ(video[1:], video[:-1]).any(dim=1)


def _patches(slow: Tensor, videos: Sequence[Tensor]) -> Iterator[Tensor]:
    """Each patch's pixels, as places in a flat frame. Two spots are one if they change together, as digits do."""
    labels, count = ndimage.label(slow.numpy())
    if not count:
        return
    spots = [torch.from_numpy(np.flatnonzero(labels == label)) for label in range(1, count + 1)]
    changes = torch.stack([torch.cat([_changes(video[:, spot]) for video in videos]) for spot in spots]).float()
    _, patches = connected_components((changes @ changes.T > _TOGETHER * changes.sum(dim=1)).numpy(), directed=False)
    for patch in np.unique(patches):
        yield torch.cat([spots[spot] for spot in np.flatnonzero(patches == patch)])


def _levels(videos: Sequence[Tensor]) -> Tensor | None:
    """A patch's pictures [levels, n, 3] in order, from its `videos` [T, n, 3]. None if it is no gauge."""
    pictures, shown = videos[0][:0], 0
    visits, moves = np.zeros(MOST_LEVELS), np.zeros((MOST_LEVELS, MOST_LEVELS))
    for video in videos:
        before = None
        for run in video.tensor_split((_changes(video).nonzero()[:, 0] + 1).tolist()):
            if len(run) < _HOLD:
                continue
            same = (~differ(run[0], pictures).any(dim=1)).nonzero()
            level = int(same[0]) if len(same) else len(pictures)
            if level == MOST_LEVELS:
                return None
            if level == len(pictures):
                pictures = torch.cat([pictures, run[:1]])
            visits[level] += level != before
            if before not in (None, level):
                moves[before, level] += 1
            before, shown = level, shown + len(run)
    if len(pictures) < _FEWEST_LEVELS or shown < _SHOWN_SHARE * sum(map(len, videos)):
        return None
    if (pictures.amax(dim=0) - pictures.amin(dim=0)).max() < _CONTRAST:
        return None
    order = _in_order(moves, visits[: len(pictures)], pictures)
    # Going back to the first level is a new round.
    moves = moves[np.ix_(order, order)][:, 1:]
    onward = np.triu(moves).sum()
    enough = max(_FORWARD_SHARE * moves.sum(), _FEWEST_MOVES, _MOVES_A_VIDEO * len(videos))
    return pictures[order] if onward > enough else None


def _in_order(moves: np.ndarray, visits: np.ndarray, pictures: Tensor) -> list[int]:
    """Again and again, the picture that is least often reached from those that are left.

    Of several, the first is the most seen, and a later one is the most like the one before it.
    """
    order, left, ties = list[int](), list(range(len(visits))), -visits
    while left:
        order.append(min(left, key=lambda level: (moves[left, level].sum() / visits[level], ties[level])))
        left.remove(order[-1])
        ties = differ(pictures, pictures[order[-1]]).sum(dim=1).numpy()
    return order
