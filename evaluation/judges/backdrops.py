"""What lies behind the fighters of a frame, on a stage that may scroll or be animated.

Rows of pixels that keep still come from the median frame. The others are borrowed from real frames that show the same
scenery with the fighters elsewhere. Each band of rows is matched apart, since layers scroll at different speeds.
"""

import hashlib
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from ...episodes.frames import Frames, Size, size_of
from ...models.weights import load_tensors, save_tensors
from ..suites.tracks import Flags, Numbers

_FILE = "backdrops.safetensors"
_VIEWS, _LENDERS, _BANDS = 500, 24, 6
_CHANGE, _MOVING_SHARE = 2, 0.02
"""A row moves if this share of its pixels, far from the fighters, is this many grey levels from the median's."""
_MISMATCH = 8
"""No pixel counts for more grey levels than this, or a health bar would outweigh the scenery."""


def covered(boxes: Numbers, size: Size, reach: float = 0) -> Flags:
    """Boxes [..., players, 4] -> the pixels [..., H, W] that they touch, each wider by `reach` widths a side."""
    left, top, right, bottom = np.moveaxis(boxes * (size * 2), -1, 0)[..., None]
    margin, columns, rows = reach * (right - left), np.arange(size[0]), np.arange(size[1])
    across = (columns + 1 > left - margin) & (columns < right + margin)
    down = (rows + 1 > top) & (rows < bottom)
    return np.asarray((down[..., None] & across[..., None, :]).any(axis=-3))


def median_frame(frames: Frames) -> Frames:
    return np.asarray(np.median(frames[_spread(len(frames))], axis=0), np.uint8)


def _spread(count: int) -> slice:
    return slice(None, None, max(count // _VIEWS, 1))


def _grey(frames: Frames) -> Frames:
    rows = cv2.cvtColor(frames.reshape(-1, *frames.shape[-2:]), cv2.COLOR_RGB2GRAY)
    return np.asarray(rows, np.uint8).reshape(frames.shape[:-1])


class Backdrops:
    def __init__(self, frames: Frames, boxes: Numbers) -> None:
        """From real `frames` [N, H, W, 3] of the reader's size, and `boxes` [N, players, 4] as shares of the screen."""
        views, boxes, size = frames[_spread(len(frames))], boxes[_spread(len(frames))], size_of(frames)
        self.median, self.views, self.boxes = median_frame(views), views, boxes
        self._greys, self._uncovered = _grey(views), ~covered(boxes, size)
        # A game's box may leave out an arm, which is not the stage moving.
        far = ~covered(boxes, size, reach=1.5)
        changed = far & (np.abs(self._greys.astype(np.int16) - _grey(self.median)) > _CHANGE)
        self.moving_rows: Flags = changed.sum(axis=(0, 2)) > _MOVING_SHARE * far.sum(axis=(0, 2))
        self._uncovered_bits = np.packbits(self._uncovered.reshape(len(views), _BANDS, -1), axis=-1).view(np.uint64)

    @property
    def version(self) -> str:
        return hashlib.sha256(self.views.tobytes() + self.boxes.tobytes()).hexdigest()[:12]

    def behind(self, frame: Frames, boxes: Numbers) -> Frames:
        """`frame` without the fighters in `boxes` [players, 4]."""
        hidden, backdrop = covered(boxes, size_of(frame)), np.where(self.moving_rows[:, None, None], frame, self.median)
        if not (wanted := hidden & self.moving_rows[:, None]).any():
            return backdrop
        rows, columns = np.nonzero(wanted)
        lenders = self._most_alike(frame, ~hidden)[:, rows * _BANDS // len(frame)]
        uncovered = self._uncovered[lenders, rows, columns]
        borrowed = self.views[lenders[uncovered.argmax(axis=0), np.arange(len(rows))], rows, columns]
        backdrop[wanted] = np.where(np.expand_dims(uncovered.any(axis=0), 1), borrowed, self.median[wanted])
        return backdrop

    def _most_alike(self, frame: Frames, uncovered: Flags) -> NDArray[np.intp]:
        """[lenders, bands]: the views that differ least, in that band and overall, where no fighter is in the way."""
        grey, limit = _grey(frame), uncovered.astype(np.uint8) * _MISMATCH
        errors = np.maximum(self._greys, grey)
        errors -= np.minimum(self._greys, grey)
        np.minimum(errors, limit, out=errors)
        errors *= self._uncovered.view(np.uint8)
        sums = cv2.reduce(errors.reshape(len(errors) * _BANDS, -1), 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S)
        shared = self._uncovered_bits & np.packbits(uncovered.reshape(_BANDS, -1), axis=-1).view(np.uint64)
        counts = np.bitwise_count(shared).sum(axis=-1)
        # One mismatch is assumed, so that a view with little to compare does not win.
        means = (sums.reshape(-1, _BANDS) + _MISMATCH) / (counts + 1)
        return np.argsort(means + means.mean(axis=1, keepdims=True), axis=0)[:_LENDERS]

    def save(self, folder: Path) -> None:
        arrays = {"frames": self.views, "boxes": self.boxes}
        save_tensors(folder / _FILE, {name: torch.tensor(array) for name, array in arrays.items()})

    @classmethod
    def load(cls, folder: Path) -> "Backdrops":
        return cls(**{name: tensor.numpy() for name, tensor in load_tensors(folder / _FILE).items()})
