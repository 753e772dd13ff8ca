"""Whether blows have their consequences: health, reeling, knockback, a KO and the next round."""

from collections.abc import Iterator

import numpy as np

from ...episodes.keys import CHUNK_FRAMES, PLAYERS
from .tracks import HELD_FRAMES, STEP, Finding, Numbers, Track, runs

_ON_TIME, _SLIDE_FRAMES = 2, 6


def health_drops(health: Numbers, least_loss: float) -> list[int]:
    """The frames at which a reading [T] falls by over half of the least real loss, and stays down."""
    level, drops = health[0], []
    for frame in range(1, len(health)):
        ahead = health[frame : frame + HELD_FRAMES] - level
        if (ahead < -least_loss / 2).all():
            drops.append(frame)
        elif not (ahead > least_loss / 2).all():
            continue
        level += np.median(ahead)
    return drops


def blows(seen: Track, real: Track, least_loss: float) -> Iterator[Finding]:
    for player in range(PLAYERS):
        hits = np.flatnonzero(real.losses[:, player]) + 1
        drops = np.array(health_drops(seen.health[:, player], least_loss))
        for drop in drops:
            yield "combat/false_drops", "", not (np.abs(hits - drop) <= CHUNK_FRAMES).any()
        for hit in hits[hits + _ON_TIME < len(real.health)]:
            yield "combat/hits_land", "", (np.abs(drops - hit) <= _ON_TIME).any()
            if (action := real.actions[hit, player]) and real.actions[hit - 1, player] != action:
                onsets = runs(seen.actions[:, player] == action)
                yield "combat/stuns", "", (np.abs(onsets - hit) <= _ON_TIME).any()
        for hit in hits[hits + _SLIDE_FRAMES < len(real.health)]:
            slide, shown = (np.diff(own.centres[[hit - 1, hit + _SLIDE_FRAMES], player, 0])[0] for own in (real, seen))
            if abs(slide) >= STEP:
                yield "combat/knockback", "", shown * np.sign(slide) >= STEP / 2


def knockout(seen: Track, real: Track, least_loss: float) -> Iterator[Finding]:
    frame, victim = np.argwhere(real.health == 0)[0]
    emptied = runs(seen.health[:, victim] < least_loss / 2)
    fell = (np.abs(emptied - frame) <= CHUNK_FRAMES).any()
    yield "combat/knockouts", "", fell
    if (real.health[-HELD_FRAMES:] == 1).all():
        yield "combat/new_rounds", "", fell and (seen.health[-HELD_FRAMES:] > 1 - least_loss / 2).all()
