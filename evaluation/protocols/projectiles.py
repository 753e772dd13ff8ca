"""Whether a projectile flies when it is thrown and at no other time, and what it does when it arrives."""

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import label, maximum_filter1d

from ...episodes.keys import CHUNK_FRAMES, PLAYERS
from ..suites.tracks import HELD_FRAMES, Finding, Track, runs
from .combat import ON_TIME, health_drops

_NEAR = 1 / 8
"""Of the screen."""


def flights(seen: Track, real: Track, kind: str, rate: int) -> Iterator[Finding]:
    """The reader does not say whose a projectile is, so either of those that it sees will do."""
    for player in range(PLAYERS):
        apart = np.abs(seen.projectiles - real.projectiles[:, player, None]).max(axis=-1)
        numbers, count = label(real.flying[:, player])
        for flight in (numbers == number + 1 for number in range(count)):
            if flight.sum() >= HELD_FRAMES and not flight[0]:
                yield "projectile/appears", "", (apart[flight] <= _NEAR).any(axis=1).mean() >= 0.5
    # A throw from close by hits at once, and so has no flight.
    thrown = maximum_filter1d((real.flying | (real.actions == "throw")).any(axis=1), 2 * CHUNK_FRAMES + 1)
    unthrown = ~thrown[runs(np.asarray(seen.flying.any(axis=1)))]
    yield "projectile/unthrown", kind, unthrown.sum() * 60 * rate / (len(thrown) - 1)


def arrivals(seen: Track, real: Track, least_loss: float) -> Iterator[Finding]:
    for ended, player in np.argwhere(real.flying[:-1] & ~real.flying[1:]):
        frame, victim = ended + 1, 1 - player
        if frame + ON_TIME >= len(real.health):
            continue
        late = np.abs(np.array(health_drops(seen.health[:, victim], least_loss)) - frame)
        hits = np.flatnonzero(real.losses[:, victim]) + 1
        if frame in hits:
            yield "projectile/hits_land", "", (late <= ON_TIME).any()
        elif real.actions[frame, victim] == "block" and not (np.abs(hits - frame) <= CHUNK_FRAMES).any():
            yield "projectile/blocked", "", not (late <= CHUNK_FRAMES).any()
