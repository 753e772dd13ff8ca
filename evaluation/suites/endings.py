"""How a game shows that a round is over, learnt from real rounds' last frames. An engine's round ends in its own time.

A sign is what several such frames share and no frame of a live fight has, such as "KO" or an empty bar.
"""

from collections.abc import Sequence

import numpy as np

from ...episodes.frames import Frames
from .forks import changed

_FEWEST_OTHERS, _FEWEST_PIXELS, _SHOWN = 2, 4, 0.5


def signs_of(endings: Sequence[Frames], live: Frames) -> Frames:
    """[signs, H, W, 4]: those of the `endings` that have one, opaque where it is. `live` is [T, H, W, 3]."""
    signs = [np.zeros((0, *live.shape[1:3], 4), np.uint8)]
    for number, ending in enumerate(endings):
        others = [~changed(other, ending) for its, other in enumerate(endings) if its != number]
        sign = changed(live, ending).all(axis=0) & (np.sum(others, axis=0) >= _FEWEST_OTHERS)
        if sign.sum() >= _FEWEST_PIXELS:
            signs.append(np.dstack([ending, 255 * sign]).astype(np.uint8)[None])
    return np.concatenate(signs)


def shows_end(frame: Frames, signs: Frames) -> bool:
    opaque = signs[..., 3] > 0
    shown = opaque & ~changed(signs[..., :3], frame)
    return bool((shown.sum(axis=(1, 2)) >= _SHOWN * opaque.sum(axis=(1, 2))).any())
