"""Finds what marks the end of a round: no health, else a clock that has run out, else a byte that only a fight has."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from ..libretro.ram import RamLayout, RamValue
from .bouts import SAMPLE_ROWS, Sampled
from .findings import Fields, Finding
from .variables import Bytes, Variable, memories

_MOST_KO_ROWS, _UNSEEN_KO_ROWS, _MOST_CLOCKS, _MOST_STATES = 45, 8, 12, 32
_DOUBT_SAMPLES, _OVER_SAMPLES = 10, 15
"""So many before the pads last act may show a clock at 0 already, and so many at a bout's end are surely past it."""


def find_endings(
    bouts: Sequence[Sampled], health: Sequence[Fields], ends_round: bool, layout: RamLayout
) -> list[Finding]:
    """Each is `likely`, until rounds that it was not fitted on bear it out."""
    fights, others, falls = [], [], []
    for one in bouts:
        # A menu may put the counter's bytes to another use.
        down = _knocked_out(one.ram, health, layout) & one.bout.in_scene[::SAMPLE_ROWS]
        if down.any():
            # The next round may follow, so only what came before the first KO is known to be a fight.
            first = int(down.argmax())
            fights.append(one.ram[: max(min(first, one.live), 1)])
            falls.append((int(np.append(~down[first:], True).argmax()) - 1) * SAMPLE_ROWS)
        else:
            fights.append(one.ram[: max(one.live - _DOUBT_SAMPLES * one.bout.ended, 1)])
            others += [one] * one.bout.ended
    fight = np.concatenate(fights)
    groups = [[{**value, "at_most": 0}] for value in health if falls or ends_round]
    clock = _run_out_clock(fight, others, layout)
    flag = None if clock or not others else _flag(fight, others, layout)
    fields: Fields = {"round_over": groups + [clock] * bool(clock)}
    fields |= {"ko_rows": min(*falls or [_UNSEEN_KO_ROWS], _MOST_KO_ROWS)} if groups and (falls or not clock) else {}
    evidence = f"of {len(bouts)} bouts, {len(falls)} ended with no health and {len(others)} otherwise"
    evidence += ", as a clock ran out" * bool(clock)
    round_over = Finding("round_over", "not found", evidence)
    if groups or clock:
        round_over = Finding("round_over", "likely", evidence, fields)
    if flag:
        evidence = f"it held in every fight, and not after the {len(others)} that ended"
        return [Finding("in_fight", "likely", evidence, {"in_fight": [flag]}), round_over]
    evidence = "no bit told a fight from its end" if others and not clock else "no ending called for it"
    return [Finding("in_fight", "not found", evidence), round_over]


def _knocked_out(ram: Bytes, health: Sequence[Fields], layout: RamLayout) -> NDArray[np.bool_]:
    values = [RamValue(**fields) for fields in health]
    return np.array([any(value.read(layout, one) <= 0 for value in values) for one in memories(ram, values, layout)])


def _flag(fight: Bytes, ended: Sequence[Sampled], layout: RamLayout) -> Fields | None:
    """A byte, or else a bit, that is the same throughout every fight, and that changes as each one ends."""
    over, usual = np.concatenate([one.ram[-_OVER_SAMPLES:] for one in ended]), fight[0]
    varies = np.bitwise_or.reduce(fight, axis=0) ^ np.bitwise_and.reduce(fight, axis=0)
    flipped = np.bitwise_and.reduce(over ^ usual, axis=0) & ~varies
    whole = (varies == 0) & (over != usual).all(axis=0)
    # One that is still afterwards too is a state of the game, and not a part of some animation.
    is_still = (over == over[0]).all(axis=0)
    for found in (whole & is_still, (flipped > 0) & is_still, whole, flipped > 0):
        if len(offsets := np.flatnonzero(found)):
            masks = np.where(whole, 255, flipped)[offsets]
            distance = sum(_samples_from_cut(one, (one.ram[:, offsets] ^ usual[offsets]) & masks > 0) for one in ended)
            best = np.lexsort((np.asarray(distance), np.maximum(usual, over[0])[offsets] > _MOST_STATES))[0]
            offset, mask = int(offsets[best]), int(masks[best])
            return (
                Variable((offset,)).fields(layout)
                | ({"mask": mask} if mask < 255 else {})
                | {"equals": int(usual[offset]) & mask}
            )
    return None


def _samples_from_cut(one: Sampled, is_changed: NDArray[np.bool_]) -> NDArray[np.int64]:
    """From each byte's change to the picture's, or else to the pads' last act. A sooner one may name the winner."""
    cut = (~one.bout.in_scene[::SAMPLE_ROWS][one.live - 1 :]).argmax()
    return np.asarray(np.abs(is_changed[one.live - 1 :].argmax(axis=0) - cut))


def _run_out_clock(fight: Bytes, ended: Sequence[Sampled], layout: RamLayout) -> list[Fields]:
    """One or two slow bytes that run with no key held, stop at the same values at each end, and never have those."""
    if (idle := next((one for one in ended if not one.bout.sparrers), None)) is None:
        return []
    final = idle.ram[-1]
    changes = (np.diff(idle.ram[: idle.live], axis=0) != 0).mean(axis=0)
    # From the first sign of the end on, since a timer that runs on would mark it late.
    ends = (next(frame for frame in one.bout.paused if frame > one.bout.live) // SAMPLE_ROWS + 1 for one in ended)
    stopped = np.all([(one.ram[end:] == final).all(axis=0) for one, end in zip(ended, ends, strict=True)], axis=0)
    clocks = np.flatnonzero(stopped & (changes > 0) & (changes < 0.5))
    # A clock mostly stops at 0.
    clocks = clocks[np.argsort(final[clocks], kind="stable")][:_MOST_CLOCKS]
    for offsets in (list(group) for count in (1, 2) for group in combinations(clocks.tolist(), count)):
        if not (fight[:, offsets] == final[offsets]).all(axis=1).any():
            return [Variable((offset,)).fields(layout) | {"equals": int(final[offset])} for offset in sorted(offsets)]
    return []
