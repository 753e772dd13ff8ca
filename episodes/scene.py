"""Tells from pixels alone when the picture has left the scene of a fight, for a menu, a title or a black screen.

Fighters and a camera change the shares of the colours slowly, and their layout little from one frame to the next. A
fade changes the shares at once, and a cut to a screen of the same colours changes the layout.
"""

from collections import deque
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from .frames import Frames, resize

FLASH_FRAMES = 4
"""A picture that comes back within so many frames was a flash in the fight."""
_RECENT_FRAMES, _LIKE_RECENT, _LIKE_START = 8, 0.75, 0.35
_SAMPLED_ROWS, _LEVELS, _CELLS = 48, 8, (8, 6)
_CUT = 14
"""Of 255, the mean change of a cell's colour that only a cut makes."""


def _summary(frame: Frames) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The share of each colour, and the mean colour of each cell."""
    # Here, so that playing the shipped engine needs no OpenCV.
    import cv2

    rows = frame[:: max(len(frame) // _SAMPLED_ROWS, 1) | 1]
    counts = cv2.calcHist([rows], [0, 1, 2], None, [_LEVELS] * 3, [0, 256] * 3)
    return np.asarray(counts / rows[..., 0].size, np.float32), resize(rows, _CELLS).astype(np.float32)


class Scene:
    """Follows the frames [H, W, 3] that come after `start`, one at a time."""

    def __init__(self, start: Frames) -> None:
        self._start, self._layout = _summary(start)
        self._recent = deque([self._start], maxlen=_RECENT_FRAMES)
        self.frames_away = 0
        """How many of the latest frames show something else."""

    @property
    def is_left(self) -> bool:
        return self.frames_away > FLASH_FRAMES

    def see(self, frame: Frames) -> None:
        shares, layout = _summary(frame)
        like_recent, like_start = (np.minimum(shares, other).sum() for other in (self._recent[0], self._start))
        is_cut = np.abs(layout - self._layout).mean() > _CUT
        if like_recent >= _LIKE_RECENT and like_start >= _LIKE_START and not is_cut and not self.is_left:
            self._recent.append(shares)
            self._layout, self.frames_away = layout, 0
        else:
            self.frames_away += 1


def fight_frames(frames: Iterable[Frames]) -> int:
    """How many of `frames` [T, H, W, 3], whose first shows a fight, come before the picture leaves it for good."""
    later, count = iter(frames), 1
    scene = Scene(next(later))
    for frame in later:
        scene.see(frame)
        count += 1
        if scene.is_left:
            break
    return count - scene.frames_away
