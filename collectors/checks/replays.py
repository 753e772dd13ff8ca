"""Tells whether a replay shows what was played."""

import numpy as np

from ...episodes.frames import Frames


def replays_alike(again: Frames, played: Frames) -> bool:
    """Of two frames [H, W, 3], one line may differ.

    A core's state can leave out a fraction of a cycle, as PicoDrive's does. A game that scrolls while the picture is
    being drawn then tears a line higher or lower. Keys that came a frame late would move a whole sprite.
    """
    return len(np.flatnonzero((again != played).any(axis=(1, 2)))) <= 1
