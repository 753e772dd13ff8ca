"""Finds a fighter in a frame by its own colours, which it learns from real frames and their telemetry boxes.

A fighter is found only if enough of its colour is there, in one place. A faded, smeared or doubled one is not.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import cv2
import numpy as np
from numpy.typing import NDArray

from ..episodes.frames import Frames
from ..episodes.game import Box

Sighting = tuple[Frames, Sequence[str], Sequence[Box]]
"""A real frame, with its players' identities and boxes."""

_BIN, _BINS = 8, 32
_OWN_SHARE = 0.8
"""A colour is an identity's own if this much of it lies inside that identity's box."""
_BODY_SHARE = 0.4
"""The fewest main colours that cover this much of the body count. The rest are edges, as dim as a blur."""
_CANDIDATES = 64
_OPACITY = 0.55
"""A pixel matches if it is this far along the way from the nearest other colour on screen to a main colour."""
_AREA = (0.5, 1.6)
"""Matching pixels, against the median on real frames."""
_TOGETHER = 0.8
"""The share of matching pixels that must lie in one window."""


@dataclass(frozen=True)
class _Signature:
    matches: NDArray[np.bool_]
    """For each colour bin."""
    area: float
    window: tuple[int, int]


def _bins(frame: Frames) -> NDArray[np.intp]:
    red, green, blue = np.moveaxis(frame // _BIN, -1, 0)
    return np.asarray(np.ravel_multi_index((red, green, blue), (_BINS,) * 3))


def _inside(box: Box) -> tuple[slice, slice]:
    left, top, right, bottom = box
    return np.s_[max(int(top), 0) : int(np.ceil(bottom)), max(int(left), 0) : int(np.ceil(right))]


class Finder:
    def __init__(self, sightings: Sequence[Sighting]) -> None:
        self._stage = _bins(np.median([frame for frame, _, _ in sightings], axis=0).astype(np.uint8))
        seen = defaultdict(list)
        for frame, names, boxes in sightings:
            for name, box in zip(names, boxes, strict=True):
                seen[name].append((_bins(frame), box))
        self._signatures = {name: _signature(views, self._stage) for name, views in seen.items()}

    def locate(self, frame: Frames, name: str) -> tuple[float, float] | None:
        """The centre (x, y) of that identity's pixels, or None if it is not there whole."""
        signature = self._signatures[name]
        mask = signature.matches[_bins(frame)] & ~signature.matches[self._stage]
        counts = cv2.boxFilter(mask.astype(np.float32), -1, signature.window, None, (0, 0), False, cv2.BORDER_CONSTANT)
        top, left = np.unravel_index(counts.argmax(), counts.shape)
        rows, columns = np.nonzero(mask[top : top + signature.window[1], left : left + signature.window[0]])
        sized = _AREA[0] * signature.area <= len(rows) <= _AREA[1] * signature.area
        if not (len(rows) and sized and len(rows) >= _TOGETHER * mask.sum()):
            return None
        return float(left + columns.mean()), float(top + rows.mean())


def _signature(views: list[tuple[NDArray[np.intp], Box]], stage: NDArray[np.intp]) -> _Signature:
    def count(pixels: list[NDArray[np.intp]]) -> NDArray[np.intp]:
        return np.bincount(np.concatenate(pixels), minlength=_BINS**3)

    moving = count([bins[bins != stage] for bins, _ in views])
    boxed = count([bins[_inside(box)][(bins != stage)[_inside(box)]] for bins, box in views])
    own = np.where(boxed >= _OWN_SHARE * moving, boxed, 0)
    # The stage's and the opponents' colours: those with at least a pixel a frame outside this fighter's box.
    elsewhere = count([bins.ravel() for bins, _ in views]) - boxed >= len(views)

    colours = (np.indices((_BINS,) * 3).reshape(3, -1).T * _BIN).astype(np.float32)

    def distance(index: np.intp) -> NDArray[np.float32]:
        return np.asarray(np.linalg.norm(colours - colours[index], axis=1))

    others = reduce(np.minimum, map(distance, np.flatnonzero(elsewhere & (own == 0))))
    candidates = np.argsort(-own, kind="stable")[: min(np.count_nonzero(own), _CANDIDATES)]
    regions = np.array([distance(index) * _OPACITY <= others * (1 - _OPACITY) for index in candidates])
    matches = np.zeros(_BINS**3, dtype=bool)
    while own[matches].sum() < _BODY_SHARE * own.sum() and (gains := regions @ (own * ~matches)).any():
        matches |= regions[gains.argmax()]
    # An opponent's edges are rare one by one, and can lie near this fighter's colours. The nearest real colour decides.
    seen = np.flatnonzero(moving)
    palette = colours[seen]
    for index in np.flatnonzero(matches):
        nearest = seen[np.square(palette - colours[index]).sum(axis=1).argmin()]
        matches[index] = 2 * boxed[nearest] > moving[nearest]

    boxes = np.array([box for _, box in views])
    width, height = np.ceil(np.percentile(boxes[:, 2:] - boxes[:, :2], 90, axis=0)).astype(int).tolist()
    area = float(np.median([matches[bins[_inside(box)]].sum() for bins, box in views]))
    return _Signature(matches, area, (width, height))
