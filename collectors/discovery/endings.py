"""Finds what marks a fight and its end, from bouts that came to one."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from ..libretro.ram import RamLayout, RamValue
from .bouts import SAMPLE_ROWS, Bout
from .findings import Fields, Finding, sure_if
from .rig import Bytes, Variable, as_memory

_MOST_KO_ROWS, _MOST_CLOCKS, _DOUBT_SAMPLES = 45, 12, 2


def find_endings(bouts: Sequence[Bout], health: Sequence[Fields], layout: RamLayout) -> list[Finding]:
    knocked_out = [_knocked_out(bout, health, layout) for bout in bouts]
    fights, overs, timeouts, falls = [], [], [], []
    for bout, down in zip(bouts, knocked_out, strict=True):
        if down.any():
            # The next round may follow, so only what came before the first KO is known to be a fight.
            first = int(down.argmax())
            last = first + int(np.append(~down[first:], True).argmax())
            fights.append(bout.ram[: max(min(first, bout.live), 1)])
            overs.append(bout.ram[min(first + _DOUBT_SAMPLES, last - 1) : last])
            falls.append((last - first - 1) * SAMPLE_ROWS)
        else:
            fights.append(bout.ram[: bout.live])
            timeouts += [bout] * (bout.dead < len(bout.ram))
    overs += [bout.ram[bout.dead :] for bout in timeouts]
    if not overs:
        evidence = f"none of {len(bouts)} bouts came to an end, so episodes end by length alone"
        return [Finding(name, "not found", evidence) for name in ("in_fight", "round_over")]
    fight = np.concatenate(fights)
    flag = _flag(fight, np.concatenate(overs), layout)
    in_fight = Finding("in_fight", "not found", f"no bit told a fight from all {len(overs)} endings")
    if flag:
        evidence = f"it held throughout {len(bouts)} bouts, and not after any of {len(overs)} endings"
        in_fight = Finding("in_fight", "likely", evidence, {"in_fight": [flag]})
    groups = [[{**value, "at_most": 0}] for value in health if falls]
    clock = _run_out_clock(fight, timeouts, layout)
    groups += [clock] * bool(clock)
    if not groups:
        return [in_fight, Finding("round_over", "not found", "no bout was seen to end by health or by a clock")]
    evidence = f"{len(falls)} bouts ended with no health, and {len(timeouts) * bool(clock)} with a clock at its end"
    fields = {"round_over": groups} | ({"ko_rows": min(*falls, _MOST_KO_ROWS)} if falls else {})
    return [in_fight, Finding("round_over", sure_if(len(overs) > 3), evidence, fields)]


def _knocked_out(bout: Bout, health: Sequence[Fields], layout: RamLayout) -> np.ndarray:
    """[samples]."""
    values = [RamValue(**fields) for fields in health]
    offsets = [offset for value in values for offset in value.offsets(layout)]
    memories = (as_memory(sample, offsets) for sample in bout.ram)
    return np.array([any(value.read(layout, memory) <= 0 for value in values) for memory in memories])


def _flag(fight: Bytes, over: Bytes, layout: RamLayout) -> Fields | None:
    """A byte, or else a bit, that is the same throughout every fight and never so after one."""
    varies = np.bitwise_or.reduce(fight ^ fight[0], axis=0)
    flipped = np.bitwise_and.reduce(over ^ fight[0], axis=0) & ~varies
    whole = (varies == 0) & (over != fight[0]).all(axis=0)
    # One that is still afterwards too is a state of the game, and not a part of some animation.
    is_still = (over == over[0]).all(axis=0)
    for found in (whole & is_still, (flipped > 0) & is_still, whole, flipped > 0):
        if found.any():
            offset = int(found.argmax())
            mask = {} if whole[offset] else {"mask": int(flipped[offset])}
            return Variable(offset).fields(layout) | mask | {"equals": int(fight[0, offset]) & mask.get("mask", 255)}
    return None


def _run_out_clock(fight: Bytes, ended: Sequence[Bout], layout: RamLayout) -> list[Fields]:
    """One or two slow bytes that stop at the same values in most endings, and never have those in a fight."""
    if len(ended) < 2:
        return []
    finals = np.array([bout.ram[-1] for bout in ended])
    final = np.sort(finals, axis=0)[len(finals) // 2]
    stopped = [(bout.ram[bout.dead :] == final).all(axis=0) for bout in ended]
    changes = (fight[1:] != fight[:-1]).mean(axis=0)
    # A clock runs alike in every bout, whoever spars.
    totals = np.array([(np.diff(bout.ram[: bout.live], axis=0) != 0).sum(axis=0) for bout in ended])
    middle = np.median(totals, axis=0)
    alike = (np.abs(totals - middle) <= 0.03 * middle).mean(axis=0) > 0.5
    clocks = np.flatnonzero((np.mean(stopped, axis=0) > 0.5) & (middle > 0) & (changes < 0.5) & alike)[:_MOST_CLOCKS]
    for offsets in (list(group) for count in (1, 2) for group in combinations(clocks.tolist(), count)):
        if not (fight[:, offsets] == final[offsets]).all(axis=1).any():
            return [Variable(offset).fields(layout) | {"equals": int(final[offset])} for offset in offsets]
    return []
