"""Whether the fighters are where they should be and do what their keys ask, and how soon."""

from collections.abc import Iterator

import numpy as np

from ...episodes.frames import Size
from ...episodes.keys import KEY_NAMES
from ..suites.tracks import CUE_ROWS, Cue, Finding, Track, runs


def likeness(seen: Track, real: Track, category: str, size: Size) -> Iterator[Finding]:
    distances = np.linalg.norm((seen.centres - real.centres)[1:] * size, axis=-1)
    yield "control/both_whole", category, seen.whole[1:].all(axis=1).mean()
    yield "control/position_error", category, distances.mean()
    if real.actions[0, 0]:
        yield "control/same_action", category, (seen.actions == real.actions)[1:].mean()


def response(seen: Track, cue: Cue) -> Iterator[Finding]:
    """The delay counts only where the key is obeyed. It is 0 or less for an action that shows before its key."""
    obeyed = cue.obeyed_in(seen)
    yield "control/action", KEY_NAMES[cue.key], obeyed
    if obeyed and len(onsets := runs(seen.shows(cue.player, (cue.key,), 0)[: cue.row + CUE_ROWS + 1])):
        yield "control/response_frames", KEY_NAMES[cue.key], onsets[0] - cue.row
