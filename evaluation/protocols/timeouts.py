"""Whether a round that runs out of time says so. Both fighters stand still, so what is new is the sign."""

import numpy as np

from ...episodes.frames import Frames
from ...episodes.keys import CHUNK_FRAMES
from ..suites.endings import shows_end
from ..suites.forks import changed
from ..suites.tracks import Numbers


def shows_timeout(video: Frames, truth: Frames, clock: Numbers, rate: int) -> bool:
    """Within a second of the real one, whose `clock` [T] reaches 0."""
    end = int(np.argmax(clock == 0))
    frame = truth[end + CHUNK_FRAMES]
    sign = np.dstack([frame, changed(truth[:end], frame).all(axis=0)])[None]
    return any(shows_end(shown, sign) for shown in video[max(end - rate, 0) : end + rate + 1])
