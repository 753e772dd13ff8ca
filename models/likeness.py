"""Whether an engine can represent a start: the first frame that it draws from one must look like it.

The engine's own starts set the standard, so a blurry engine is not asked for more than it gives them.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ..episodes.frames import Frames

_ACROSS, _REACH, _TOLERANCE, _PATCH = 64, 7, 40, 5


class Mismatch(NamedTuple):
    pixels: float
    """The share of pixels, in either frame, with no like colour nearby in the other. A fighter may change its pose."""
    levels: float
    """The median difference, in levels of colour, which shows another background."""
    patch: float
    """The share of such pixels in the start's worst small square, which shows one thing that was left out."""

    @classmethod
    def between(cls, start: Frames, drawn: Frames) -> "Mismatch":
        stride = max(start.shape[1] // _ACROSS, 1)
        one, two = (image[::stride, ::stride].transpose(2, 0, 1).astype(np.int16) for image in (start, drawn))
        lost, levels = _unmatched(one, two), float(np.median(np.abs(one - two).max(axis=0)))
        patches = sliding_window_view(lost, (_PATCH, _PATCH)).mean(axis=(2, 3))
        return cls(float(max(lost.mean(), _unmatched(two, one).mean())), levels, float(patches.max()))

    def beyond(self, usual: "Mismatch") -> str | None:
        """What is wrong, if anything is."""
        if self.pixels > 0.025 + 2 * usual.pixels or self.levels > 6 + 2 * usual.levels:
            return (
                f"it would draw something else, in which {self.pixels:.0%} of the pixels have no match and the median "
                f"one is {self.levels:.0f} levels off"
            )
        if self.patch > 0.3 + 2 * usual.patch:
            return "it would leave out something that the frame shows, such as a projectile or a half-hidden fighter"
        return None


def _unmatched(image: NDArray[np.int16], other: NDArray[np.int16]) -> NDArray[np.bool_]:
    padded = np.pad(other, ((0, 0), (_REACH, _REACH), (_REACH, _REACH)), mode="edge")
    shifted = sliding_window_view(padded, image.shape[1:], axis=(1, 2))
    return np.asarray(np.abs(shifted - image[:, None, None]).max(axis=0).min(axis=(0, 1)) > _TOLERANCE)
