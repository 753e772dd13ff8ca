"""Long bouts of sparring, with RAM sampled throughout, which end where the pads stop working."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice, repeat

import numpy as np

from ...episodes.keys import ROW, Key, Keys
from ..bots.sparring import spar
from ..checks.reactions import REACTION_ROWS, Moment, holding
from .rig import Bytes, Rig

SAMPLE_ROWS = 4
_PLAN = (((0,), 0.4), ((1,), 0.4), ((0, 1), 1), ((), 1), ((0,), 0.4), ((1,), 0.4), ((0, 1), 0.4))
"""Who spars in each bout, and for what share of the longest time. One alone shows whose points are whose."""
_CHORDS = ((Key.LEFT, Key.JUMP, Key.LIGHT_PUNCH), (Key.RIGHT, Key.CROUCH))
_PROBE_SECONDS, _REPROBE_SECONDS, _DEAD_PROBES, _MOST_BYTES = 3, 0.8, 8, 512 << 20


@dataclass(frozen=True)
class Bout:
    sparrers: tuple[int, ...]
    ram: Bytes
    """[samples, bytes]."""
    live: int
    """The samples before this one are of a fight that was on."""
    dead: int
    """Those from this one on are of a fight that was over. There are none if the bout ran out of time."""


def play_bouts(rig: Rig, seconds: float, keep_going: Callable[[float], bool]) -> list[Bout]:
    """All begin from one start, and last up to that much of the game's time."""
    most_rows = SAMPLE_ROWS * _MOST_BYTES // (len(_PLAN) * max(rig.ram_bytes, 1))
    start, bouts = rig.reset().state, []
    for index, (sparrers, share) in enumerate(_PLAN):
        rig.reset(state=start)
        rows = min(round(share * seconds * rig.info.fps), most_rows)
        keys = spar(rig, sparrers, np.random.default_rng(index)) if sparrers else repeat(np.zeros(ROW, dtype=bool))

        def in_time(row: int, index: int = index, rows: int = rows) -> bool:
            return keep_going((index + row / rows) / len(_PLAN))

        bouts.append(_play(rig, sparrers, islice(keys, rows), in_time))
    return bouts


def _play(rig: Rig, sparrers: tuple[int, ...], keys: Iterator[Keys], in_time: Callable[[int], bool]) -> Bout:
    samples, live, silent = [rig.ram()], 1, list[int]()
    due = _PROBE_SECONDS * rig.info.fps
    for number, row in enumerate(keys, start=1):
        rig.step(row)
        if not number % SAMPLE_ROWS:
            samples.append(rig.ram())
        if number >= due and not number % SAMPLE_ROWS:
            if _pads_work(rig):
                live, silent = len(samples), []
            else:
                silent.append(len(samples))
            due = number + (_REPROBE_SECONDS if silent else _PROBE_SECONDS) * rig.info.fps
            # A stun or a point takes the pads away too, but not for this long.
            if len(silent) == _DEAD_PROBES or not in_time(number):
                break
    return Bout(
        sparrers, np.array(samples), live, silent[_DEAD_PROBES // 2] if len(silent) == _DEAD_PROBES else len(samples)
    )


def _pads_work(rig: Rig) -> bool:
    moment = Moment(rig)
    chords = [[key for key in keys if key in rig.keys] for keys in _CHORDS]
    held = (moment.hold(holding(0, *keys) | holding(1, *keys), REACTION_ROWS) for keys in chords)
    works = any(not all(map(np.array_equal, frames, moment.frames)) for frames in held)
    rig.reset(state=moment.state)
    return works
