"""Finds health or score: two counters that go one way in a fight, that the game shows, and that hits move."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

from ...episodes.frames import Frames, cut_out
from ...episodes.keys import PLAYERS
from ..checks.pads import colours
from ..checks.reactions import REACTION_ROWS, Moment, differing, holding, scatter
from .bouts import Bout
from .findings import Fields, Finding, sure_if
from .rig import Rig, Variable, variables_in

_MOST_POKED, _UNDONE_SAMPLES, _SPENDING_STARTS = 60, 8, 6


@dataclass(frozen=True)
class Counter:
    variable: Variable
    rises: bool
    """A score rises for the one who hits, and health falls for the one who is hit."""
    values: NDArray[np.int64]
    """Those that it took in a fight, in order of size."""
    first: int
    steps: NDArray[np.int64]
    """How often it moved in each bout."""


def find_health(rig: Rig, bouts: Sequence[Bout]) -> Finding:
    """Its one field, `health`, has a value for each player."""
    everything = np.concatenate([bout.ram[: bout.live] for bout in bouts])
    variables = variables_in(everything, range(rig.ram_bytes), rig.spec.ram)
    spent = _spent_by_keys(rig)
    counters = [_as_counter(variable, bouts) for variable in variables if not spent[variable.offset]]
    plain = {counter.variable.offset: counter for counter in reversed(counters) if counter}
    offsets = {offset for offset, counter in plain.items() if counter.variable.size == 1}
    # A word that only joins two counters is not a third.
    kept = [
        one
        for one in plain.values()
        if one.variable.size == 1 or one.variable.offset + 1 not in offsets or not one.rises
    ]
    kept = sorted(kept, key=lambda counter: -abs(_solo_lean(counter, bouts)))[:_MOST_POKED]
    state, sprites = _start_and_sprites(rig)
    shown = {id(counter): pixels for counter in kept if (pixels := _shown(rig, state, counter)) is not None}
    best: tuple[float, Counter, Counter] | None = None
    for one, other in permutations([counter for counter in kept if id(counter) in shown], 2):
        if (one.rises, one.variable.size) != (other.rises, other.variable.size):
            continue
        leans = [_solo_lean(two, bouts) + _colour_lean(two, shown[id(two)], sprites) for two in (one, other)]
        merit = min(leans[0] - leans[1], 2) + 2 * all(len(shown[id(two)]) for two in (one, other))
        merit += (one.first == other.first) + (abs(one.variable.offset - other.variable.offset) <= 4) / 2
        merit += np.log(min(one.steps.sum(), other.steps.sum(), 30)) / 4
        if leans[0] > 0 > leans[1] or leans[0] - leans[1] > 1:
            best = (merit, one, other) if best is None or merit > best[0] else best
    if best is None or best[0] < 2:
        evidence = f"no two counters, one for each player, moved in {len(bouts)} bouts of sparring"
        return Finding("health", "not found", evidence)
    _, by_first, by_second = best
    moves = " and ".join(str(counter.steps.sum()) for counter in best[1:])
    is_shown = all(len(shown[id(counter)]) for counter in best[1:])
    what = "the opponent's score, which rose" if by_first.rises else "it fell"
    evidence = f"{what} {moves} times in sparring, and the game {'shows' if is_shown else 'was not seen to show'} it"
    values = [_health(rig, counter, best[1:]) for counter in (by_second, by_first)]
    return Finding("health", sure_if(best[0] > 4.5), evidence, {"health": values})


def _as_counter(variable: Variable, bouts: Sequence[Bout]) -> Counter | None:
    series = [variable.read(bout.ram[: bout.live]).astype(np.int64) for bout in bouts]
    steps = [np.diff(values) for values in series]
    ups, downs = (sum(int((way * step > 0).sum()) for step in steps) for way in (1, -1))
    if ups == downs or 2 * (ups + downs) > sum(map(len, steps)):
        return None
    way, first, seen = (1 if ups > downs else -1), int(series[0][0]), np.unique(np.concatenate(series))
    # It goes back only for a new round: to its first value, or beyond if the start was saved after a hit.
    fresh = int(seen[0] if way > 0 else seen[-1])
    backs = [(values, at) for values, step in zip(series, steps, strict=True) for at in np.flatnonzero(way * step < 0)]
    strays = sum(values[at + 1] != fresh for values, at in backs)
    brief = sum(fresh in values[max(at - _UNDONE_SAMPLES, 0) : at] for values, at in backs)
    moved = np.array([(way * step > 0).sum() for step in steps])
    rates = {bout.sparrers: count / bout.live for bout, count in zip(bouts, moved, strict=True)}
    is_clock = rates.pop(()) > 0.6 * moved.sum() / sum(bout.live for bout in bouts) and moved.min() > 1
    if 20 * strays > moved.sum() or 4 * brief > len(backs) or is_clock or (way < 0 and first <= 0):
        return None
    return Counter(variable, way > 0, seen, fresh if abs(first - fresh) < len(seen) else first, moved)


def _spent_by_keys(rig: Rig) -> NDArray[np.bool_]:
    """The bytes that one pad changes at once from most starts, as it does fuel and ammunition."""
    counts = np.zeros(rig.ram_bytes, int)
    for _ in scatter(rig, _SPENDING_STARTS, 1, seed=5):
        moment, changed = Moment(rig), np.zeros(rig.ram_bytes, bool)
        idle = rig.ram()
        for player in range(PLAYERS):
            for key in rig.keys:
                list(moment.hold(holding(player, key), REACTION_ROWS))
                changed |= rig.ram() != idle
        counts += changed
    return counts >= _SPENDING_STARTS - 1


def _start_and_sprites(rig: Rig) -> tuple[bytes, list[NDArray[np.int64]]]:
    """A state, and the colours in and around each player's sprite."""
    start = rig.reset()
    return start.state, [colours(cut_out(start.frame, player.box or (0, 0, 0, 0))) for player in start.players]


def _shown(rig: Rig, state: bytes, counter: Counter) -> Frames | None:
    """The pixels [N, 3] that another value of the counter changes, before and after, or None if it is only a copy."""
    rig.reset(state=state)
    value = rig.value(counter.variable)
    others = counter.values[counter.values != value]
    (kept, frames), (poked, changed) = (
        rig.poke(state, counter.variable, int(one), REACTION_ROWS) for one in (value, others[len(others) // 2])
    )
    where = differing(frames, changed)
    return None if poked == kept else np.concatenate([frames[where], changed[where]])


def _solo_lean(counter: Counter, bouts: Sequence[Bout]) -> float:
    """From 1 if only player 1's sparring moves the counter, to -1 if only player 2's does."""
    first, second = (counter.steps[[bout.sparrers == (player,) for bout in bouts]].sum() for player in range(PLAYERS))
    return float((first - second) / (first + second + 2))


def _colour_lean(counter: Counter, pixels: Frames, sprites: Sequence[NDArray[np.int64]]) -> float:
    """The same, from the counter's being drawn in a colour that only one player's sprite has."""
    first, second = (np.isin(colours(pixels), sprite).sum() for sprite in sprites)
    return float(np.clip(3 * (first - second) / max(len(pixels), 1), -1, 1)) * (1 if counter.rises else -1)


def _health(rig: Rig, counter: Counter, both: Sequence[Counter]) -> Fields:
    fields, values = counter.variable.fields(rig.spec.ram), np.concatenate([one.values for one in both])
    if not counter.rises:
        return fields | {"scale": float(f"{1 / max(counter.values[-1], 1) + 5e-7:.6f}")}
    is_bcd = values.max() > 9 and all(f"{value:x}".isdigit() for value in values.tolist())
    # A score has no known end, so health reaches 0 only where the counter does not fit.
    most = 100**counter.variable.size if is_bcd or values.max() < 100 else 256**counter.variable.size
    return fields | ({"bcd": True} if is_bcd else {}) | {"scale": float(f"{-1 / most:.3g}"), "offset": 1}
