"""Whether blows have their consequences: health, reeling, knockback, a KO and the next round."""

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import maximum_filter1d

from ...episodes.keys import CHUNK_FRAMES, PLAYERS
from ..suites.tracks import HELD_FRAMES, STEP, Finding, Flags, Numbers, Track, runs

ON_TIME, _SLIDE_FRAMES = 2, 6


def held_health(health: Numbers, least_loss: float) -> Numbers:
    """A reading [T] that moves only when it differs by over half of the least real loss for more than a flicker."""
    held = np.full_like(health, health[0])
    for frame in range(1, len(health)):
        ahead = health[frame : frame + HELD_FRAMES] - held[frame - 1]
        moved = (ahead < -least_loss / 2).all() or (ahead > least_loss / 2).all()
        held[frame] = held[frame - 1] + (np.median(ahead) if moved else 0)
    return held


def health_drops(health: Numbers, least_loss: float) -> list[int]:
    return [int(frame) + 1 for frame in np.flatnonzero(np.diff(held_health(health, least_loss)) < 0)]


def _decided_and_full(health: Numbers, least_loss: float, clock: Numbers | None) -> Flags:
    """[2, T]: whether either bar is empty or the time is up, and whether both are full."""
    late = clock is not None and maximum_filter1d(clock == 0, 2 * ON_TIME + 1)
    return np.asarray([(health < least_loss / 2).any(axis=1) | late, (health > 1 - least_loss / 2).all(axis=1)])


def between_rounds(health: Numbers, least_loss: float, clock: Numbers | None = None) -> Flags:
    """[T]: the frames that are within a chunk of both a decided round and two full bars."""
    near = maximum_filter1d(_decided_and_full(health, least_loss, clock), 2 * CHUNK_FRAMES + 1)
    return np.asarray(near.all(axis=0))


def rounds(health: Numbers, least_loss: float, clock: Numbers | None = None) -> list[bool]:
    """For each round in a match's readings [T, players], whether health rose in it.

    A round ends when both bars are full again after a KO or a time-out. Refilling may take a chunk, and no longer.
    """
    held = np.stack([held_health(bar, least_loss) for bar in health.T], axis=1)
    decided, full = _decided_and_full(held, least_loss, clock)
    risen, refilled = [False], 0
    for frame in np.flatnonzero((np.diff(held, axis=0) > 0).any(axis=1)) + 1:
        if frame <= refilled:
            continue
        if decided[frame - 1] and (soon := full[frame : frame + CHUNK_FRAMES]).any():
            risen.append(False)
            refilled = int(frame + soon.argmax())
        else:
            risen[-1] = True
    return risen


def blows(seen: Track, real: Track, least_loss: float) -> Iterator[Finding]:
    for player in range(PLAYERS):
        hits = np.flatnonzero(real.losses[:, player]) + 1
        drops = np.array(health_drops(seen.health[:, player], least_loss))
        for drop in drops:
            yield "combat/false_drops", "", not (np.abs(hits - drop) <= CHUNK_FRAMES).any()
        for hit in hits[hits + ON_TIME < len(real.health)]:
            yield "combat/hits_land", "", (np.abs(drops - hit) <= ON_TIME).any()
            if (action := real.actions[hit, player]) and real.actions[hit - 1, player] != action:
                onsets = runs(seen.actions[:, player] == action)
                yield "combat/stuns", "", (np.abs(onsets - hit) <= ON_TIME).any()
        for hit in hits[hits + _SLIDE_FRAMES < len(real.health)]:
            slide, shown = (
                np.diff(track.centres[[hit - 1, hit + _SLIDE_FRAMES], player, 0])[0] for track in (real, seen)
            )
            if abs(slide) >= STEP:
                yield "combat/knockback", "", shown * np.sign(slide) >= STEP / 2


def knockout(seen: Track, real: Track, least_loss: float) -> Iterator[Finding]:
    frame, victim = np.argwhere(real.health == 0)[0]
    emptied = runs(seen.health[:, victim] < least_loss / 2)
    fell = (np.abs(emptied - frame) <= CHUNK_FRAMES).any()
    yield "combat/knockouts", "", fell
    if (real.health[-HELD_FRAMES:] == 1).all():
        yield "combat/new_rounds", "", fell and (seen.health[-HELD_FRAMES:] > 1 - least_loss / 2).all()


def blocks(seen: Track, real: Track, kind: str, least_loss: float) -> Iterator[Finding]:
    """A block holds if it costs no health, and the attacker has not come through."""
    sides = [np.sign(np.diff(track.centres[..., 0])[:, 0]) for track in (seen, real)]
    for player in range(PLAYERS):
        drops = np.array(health_drops(seen.health[:, player], least_loss))
        for frame in runs(real.actions[:, player] == "block"):
            unhurt = not (np.abs(drops - frame) <= CHUNK_FRAMES).any()
            yield "combat/blocks_hold", kind, unhurt and sides[0][frame] == sides[1][frame] and seen.whole[frame].all()


def health_lost(seen: Track, least_loss: float) -> float:
    """By both players, in bars."""
    return float(sum(-np.diff(held_health(bar, least_loss)).clip(max=0).sum() for bar in seen.health.T))
