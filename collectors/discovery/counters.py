"""Finds health: a counter for each player that the other's blows move one way, and the value that ends a round.

A bar that falls, damage that rises and the opponent's score are all such counters.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from ...episodes.keys import PLAYERS
from ..checks.reactions import REACTION_ROWS, Moment, holding, scatter
from .blows import Blow
from .bouts import Sampled
from .findings import Fields, Finding, sure_if
from .rig import Rig
from .variables import Variable, variables_in

_MOST_REPLAYED, _BLOWS_TRIED, _MOST_PAIRS, _SPENDING_STARTS = 24, 3, 4, 4
_NEAR, _FEWEST_BLOWS, _FEW_VALUES = 2.5, 3, 12


@dataclass(frozen=True)
class _Counter:
    variable: Variable
    way: int
    """1 if a blow raises it, and -1 if it lowers it."""
    victim: int
    values: list[int]
    """Those that it took in a fight, from the unhurt one on."""
    steps: list[tuple[Sampled, int]]
    """Where it moved while only the other player sparred."""

    @property
    def is_by_contact(self) -> bool:
        """A life that is lost by a fall off the stage is not."""
        return bool(np.median([sampled.gaps[at] for sampled, at in self.steps]) < _NEAR)


@dataclass(frozen=True)
class _Scale:
    """In the numbers that the game means, so after BCD is read."""

    full: int
    empty: int
    is_bcd: bool
    ends_round: bool
    is_known: bool
    """Whether the game showed where the counter stops."""
    signed: bool = False


def find_health(rig: Rig, bouts: Sequence[Sampled]) -> Finding:
    """Its field `health` has a value for each player, and `ends_round` says whether 0 was seen to do that."""
    extremes = np.array([find(one.ram[: one.live], axis=0) for one in bouts for find in (np.min, np.max)])
    spent, counters = _spent_by_keys(rig), dict[int, _Counter]()
    for variable in variables_in(extremes, rig.ram_bytes, rig.spec.ram):
        if not spent[low := variable.offsets[0]] and (found := _as_counter(variable, bouts)):
            kept = counters.setdefault(low, found)
            # Read with the wrong sign, it would leap across all that its bytes can hold.
            if kept.variable.offsets == variable.offsets and np.ptp(found.values) < np.ptp(kept.values):
                counters[low] = found
    # The high byte of a word that counts is not another counter.
    high = {offset for one in counters.values() for offset in one.variable.offsets[1:]}
    ranked = sorted(counters.values(), key=lambda one: (not one.is_by_contact, -len(one.steps)))
    sides = [[one for one in ranked if one.victim == side and one.variable.offsets[0] not in high] for side in (0, 1)]
    tried = [[(one, *seen) for one in side[:_MOST_REPLAYED] if (seen := _replayed(rig, one))] for side in sides]
    options = []
    for (one, blow, shows), (other, other_blow, other_shows) in product(*tried):
        if (one.way, one.variable.size) == (other.way, other.variable.size):
            alike = one.values[0] == other.values[0], len({*one.values} & {*other.values}) > 1
            signs = one.is_by_contact and other.is_by_contact, shows and other_shows, sum(alike), -one.way
            apart = abs(one.variable.offsets[0] - other.variable.offsets[0])
            options.append(((*signs, min(len(one.steps), len(other.steps)), -apart), (one, other), (blow, other_blow)))
    if not options:
        return Finding("health", "not found", f"no counter for each player answered to blows in {len(bouts)} bouts")
    best, taken = None, set[Variable]()
    for rank, pair, blows in sorted(options, key=lambda option: option[0], reverse=True):
        if len(taken) < PLAYERS * _MOST_PAIRS and taken.isdisjoint(variables := [one.variable for one in pair]):
            taken.update(variables)
            scale = _scale(pair, blows)
            if best is None or (scale.ends_round and rank[0] == best[0][0]):
                best = rank, pair, scale
            if best[2].ends_round:
                break
    assert best is not None
    (_, is_shown, *_), pair, scale = best
    end = "where the round ends" if scale.ends_round else "where it stops" if scale.is_known else "which is a guess"
    evidence = (
        f"blows moved a counter {' and '.join(str(len(one.steps)) for one in pair)} times, from {scale.full} towards "
        f"{scale.empty}, {end}. The game {'shows' if is_shown else 'was not seen to show'} it"
    )
    fields = {"health": [_health(rig, one.variable, scale) for one in pair], "ends_round": scale.ends_round}
    return Finding("health", sure_if(is_shown and scale.is_known), evidence, fields)


def _as_counter(variable: Variable, bouts: Sequence[Sampled]) -> _Counter | None:
    series = [variable.read(one.ram[: one.live]) for one in bouts]
    steps = [np.diff(values) for values in series]
    ups, downs = (sum(int((way * step > 0).sum()) for step in steps) for way in (1, -1))
    if not 2 * min(ups, downs) < max(ups, downs) < sum(map(len, steps)) / 3:
        return None
    way = 1 if ups > downs else -1
    seen = np.unique(np.concatenate(series))[::way].tolist()
    # It goes back only for a new round or a new life, and then all the way, though a bar may take a moment to fill.
    for values, step in zip(series, steps, strict=True):
        moves = np.flatnonzero(step)
        is_back = way * step[moves] < 0
        if (values[moves[is_back & ~np.append(is_back[1:], True)] + 1] != seen[0]).any():
            return None
    alone: list[list[tuple[Sampled, int]]] = [[] for _ in range(PLAYERS)]
    for one, step in zip(bouts, steps, strict=True):
        if len(one.bout.sparrers) == 1:
            alone[one.bout.sparrers[0]] += [(one, int(at)) for at in np.flatnonzero(way * step > 0)]
    dealer = int(len(alone[1]) > len(alone[0]))
    if len(alone[dealer]) <= 3 * len(alone[1 - dealer]) or (way < 0 and seen[0] <= 0):
        return None
    return _Counter(variable, way, 1 - dealer, seen, alone[dealer])


def _spent_by_keys(rig: Rig) -> NDArray[np.bool_]:
    """The bytes that one pad changes at once from every start, as it does fuel and ammunition."""
    always = np.ones(rig.ram_bytes, bool)
    for _ in scatter(rig, _SPENDING_STARTS, 1, seed=5):
        moment, changed = Moment(rig), np.zeros(rig.ram_bytes, bool)
        idle = rig.ram()
        for player, key in product(range(PLAYERS), rig.keys):
            list(moment.hold(holding(player, key), REACTION_ROWS))
            changed |= rig.ram() != idle
        always &= changed
    return always


def _replayed(rig: Rig, counter: _Counter) -> tuple[Blow, bool] | None:
    """A blow that needs the keys, and whether the picture shows the counter. None if the counter is only a copy."""
    for sampled, at in counter.steps[:_BLOWS_TRIED]:
        blow = Blow.at(rig, counter.variable, sampled, at)
        values, frame = blow.play()
        if counter.way * (values[-1] - values[0]) > 0 and blow.play(pressed=False)[0][-1] == values[0]:
            others = [value for value in counter.values if value != values[0]]
            poked, other_frame = blow.play(others[(len(others) - 1) // 2])
            return None if poked[-1] == values[-1] else (blow, not np.array_equal(frame, other_frame))
    return None


def _scale(pair: Sequence[_Counter], blows: Sequence[Blow]) -> _Scale:
    """Found with player 1's counter. An end of the round counts only if player 2's has it at the same value."""
    way, blow, size = pair[0].way, blows[0], pair[0].variable.size
    seen = sorted({*pair[0].values, *pair[1].values})[::way]
    # In BCD, a step that carries is longer by 6.
    plain, carrying = (abs(blow.after(value) - value) for value in ((0x10, 0x19) if way > 0 else (0x59, 0x50)))
    is_bcd = carrying == plain + 6 and all(f"{value:x}".isdigit() for value in seen)
    if is_bcd:
        seen = [int(f"{value:x}") for value in seen]

    def stored(number: int) -> int:
        return int(str(number), 16) if is_bcd else number

    full, most = seen[0], (100 if is_bcd else 256) ** size
    after = blow.after(stored(full))
    step = abs((int(f"{after:x}") if is_bcd and f"{after:x}".isdigit() else after) - full) or 1
    # A round may end when the counter equals its limit, and not beyond it, so the search begins with the last seen.
    beyond = [seen[-1] + step * count for count in range(1, _FEW_VALUES - len(seen))]
    guesses = [1] if way < 0 else [*seen[:-3:-1], *beyond, 99]
    if (last := next((one for one in guesses if blow.ends_round(stored(one))), None)) is not None:
        if way > 0:
            last = full + bisect_left(range(full, last), True, key=lambda one: blow.ends_round(stored(one)))
        empty = last + step if way > 0 else 0
        if abs(empty - full) >= _FEWEST_BLOWS and blows[1].ends_round(stored(empty - way)):
            # A last blow that takes more than is left may leave less than nothing.
            signed = way < 0 and max(blow.play(1)[0]) > full and full < most // 2
            return _Scale(full, empty, is_bcd, True, True, signed)
    if way < 0:
        return _Scale(full, 0, is_bcd, False, False)
    top = most - step - 1
    if not is_bcd and seen[-1] <= (ceiling := blow.after(top)) < top and blow.after(ceiling) == ceiling:
        return _Scale(full, ceiling + 1, False, False, True)
    return _Scale(full, most if is_bcd or seen[-1] >= 100 else 100, is_bcd, False, is_bcd)


def _health(rig: Rig, variable: Variable, scale: _Scale) -> Fields:
    fields = replace(variable, signed=variable.signed or scale.signed).fields(rig.spec.ram)
    span = scale.full - scale.empty
    factor = float(f"{1 / span:.5g}")
    if factor != 1 / span or (scale.full and scale.empty):
        # Rounded outwards, so that both ends are reached.
        factor = float(f"{1.0001 / span:.5g}")
    offset = {"offset": round(1 - factor * scale.full, 6)} if scale.empty else {}
    return fields | ({"bcd": True} if scale.is_bcd else {}) | {"scale": factor} | offset
