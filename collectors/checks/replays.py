"""Tells whether a replay shows what was played."""

import numpy as np

from ...episodes.frames import Frames

_BANDS = 50
"""A tear is at most one such part of the picture: 4 lines of 224."""


def replays_alike(again: Frames, played: Frames) -> bool:
    """Of two frames [H, W, 3], one thin band of lines may differ.

    A core's state can leave out a fraction of a cycle, as PicoDrive's does. A game that scrolls while the picture is
    being drawn then tears a few lines higher or lower. Keys that came a frame late would move a whole sprite.
    """
    lines = np.flatnonzero((again != played).any(axis=(1, 2)))
    return not len(lines) or bool(lines[-1] - lines[0] < max(len(played) // _BANDS, 1))
