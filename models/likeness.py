"""Whether an engine can represent a start: the first frame that it draws from one must look like it.

The engine's own starts set the standard, so a blurry engine is not asked for more than it gives them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..episodes.frames import Frames

_ACROSS, _REACH, _TOLERANCE = 64, 7, 40


class Mismatch(NamedTuple):
    pixels: float
    """The share of pixels, in either frame, with no like colour nearby in the other. A fighter may change its pose."""
    levels: float
    """The median difference, in levels of colour, which shows another background."""

    @classmethod
    def between(cls, frame: Frames, other: Frames) -> "Mismatch":
        stride = max(frame.shape[1] // _ACROSS, 1)
        one, two = (image[::stride, ::stride].transpose(2, 0, 1).astype(np.int16) for image in (frame, other))
        return cls(max(_unmatched(one, two), _unmatched(two, one)), float(np.median(np.abs(one - two).max(axis=0))))

    def is_beyond(self, usual: "Mismatch") -> bool:
        return self.pixels > 0.025 + 2 * usual.pixels or self.levels > 6 + 2 * usual.levels


def _unmatched(image: NDArray[np.int16], other: NDArray[np.int16]) -> float:
    padded = np.pad(other, ((0, 0), (_REACH, _REACH), (_REACH, _REACH)), mode="edge")
    shifted = np.lib.stride_tricks.sliding_window_view(padded, image.shape[1:], axis=(1, 2))
    return float((np.abs(shifted - image[:, None, None]).max(axis=0).min(axis=(0, 1)) > _TOLERANCE).mean())
