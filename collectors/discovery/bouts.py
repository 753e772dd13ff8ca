"""Long bouts of sparring, with RAM sampled throughout and bookmarks from which any blow can be played again."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...episodes.game import Bookmark
from ..bots.sparring import gap
from ..checks.bouts import Bout, play_bout
from .rig import Rig
from .variables import Bytes

SAMPLE_ROWS, BOOKMARK_ROWS = 4, 128
_PLAN = (((0,), 100), ((1,), 100), ((0, 1), 130), ((), 190), ((0,), 60), ((1,), 60))
"""Who spars in each bout, and for how many seconds. One alone shows whose points are whose, and nobody the clock."""
_LEAST_SECONDS, _MOST_BYTES = 15, 512 << 20


@dataclass(frozen=True)
class Sampled:
    bout: Bout
    ram: Bytes
    """[samples, bytes]."""
    gaps: list[float]
    """Between the fighters, at each sample."""
    bookmarks: list[Bookmark]

    @property
    def live(self) -> int:
        """The samples before this one are of a fight that was on."""
        return self.bout.live // SAMPLE_ROWS + 1


def play_bouts(rig: Rig, effort: float, keep_going: Callable[[float], bool]) -> list[Sampled]:
    most_seconds = SAMPLE_ROWS * _MOST_BYTES / (len(_PLAN) * max(rig.ram_bytes, 1) * rig.info.fps)
    return [
        _sample(rig, index, min(max(seconds * effort, _LEAST_SECONDS), most_seconds), keep_going)
        for index, (_, seconds) in enumerate(_PLAN)
    ]


def _sample(rig: Rig, index: int, seconds: float, keep_going: Callable[[float], bool]) -> Sampled:
    ram, gaps, bookmarks, frame = list[Bytes](), list[float](), list[Bookmark](), -1

    def go_on() -> bool:
        nonlocal frame
        frame += 1
        if not frame % SAMPLE_ROWS:
            ram.append(rig.ram())
            gaps.append(gap(rig) if rig.telemetry.players else 0)
        if frame % BOOKMARK_ROWS:
            return True
        bookmarks.append(rig.bookmark())
        return keep_going((index + frame / (seconds * rig.info.fps)) / len(_PLAN))

    return Sampled(play_bout(rig, _PLAN[index][0], index, seconds, go_on), np.array(ram), gaps, bookmarks)
