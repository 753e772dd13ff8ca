"""Long matches of blind keys, and the probes that fork them on the way and near their end. They need no telemetry.

A probe rests, so that a fallen fighter gets up. It then forks: once with no key, and once for each player's direction.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice, product
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ...collectors.bots.moves import EVERY_MOVE, draw_move, perform
from ...collectors.rollouts.fight_end import fight_only
from ...episodes.episode import Step
from ...episodes.forbidden import KeyFilter
from ...episodes.frames import Frames
from ...episodes.game import Game, Start
from ...episodes.keys import CHUNK_FRAMES, PLAYERS, Key, Keys
from .forks import fork, held

DIRECTIONS = (Key.JUMP, Key.CROUCH, Key.LEFT, Key.RIGHT)
PROBE_KEYS = np.stack(
    [held(CHUNK_FRAMES), *(held(CHUNK_FRAMES, *press) for press in product(range(PLAYERS), DIRECTIONS))]
)
"""[forks, rows, players, 8]."""
REST_KEYS = held(8 * CHUNK_FRAMES)
PROBES, _BETWEEN_PROBES = 5, 4 * CHUNK_FRAMES
_EARLIER_PROBES = 8
"""Spread over the match before those, for an engine whose own round ends sooner than the real one."""
_OVERTIME = 2
"""A real round is played on for so many times the match's length, to see how it ends."""
_ENDING_ROWS = 16 * CHUNK_FRAMES
"""A round may be decided for this long before it is over."""
_SIGN_ROWS = 3 * CHUNK_FRAMES
"""Its sign is read so long before that, since the very last frames may be the next round's."""
_SPELL_ROWS, _INWARD, _TRIES = 64, 0.75, 4


class ProbedMatch(NamedTuple):
    start: Start
    keys: Keys
    probes: list[int]
    """The rows after which it is probed. The first is 0, and shows how the real fighters look."""
    frames: Frames
    """The start's, and then the last one of each fork of each probe."""
    live: Frames
    """Some from all through the real fight, and each probe's with no key."""
    ending: Frames | None
    """From the end of the real round, if it had one."""


def match_rows(seconds: int, rate: int) -> int:
    return (-(-seconds * rate // _BETWEEN_PROBES) + PROBES - 1) * _BETWEEN_PROBES


def play_match(game: Game, rows: int, random: Generator) -> ProbedMatch | None:
    """Probed at its end, or just before its round's. None if no round lasts long enough for that."""
    for _ in range(_TRIES):
        start = game.reset(int(random.integers(2**62)))
        keys = np.stack(list(map(KeyFilter(game.forbidden), _blind_keys(rows + _ENDING_ROWS, random))))
        states = _fight(game, start, keys).states
        late = dict(islice(_probes(game, states, sorted(states, reverse=True)), PROBES))
        if len(late) < PROBES or (opening := _probe(game, start.state)) is None:
            continue
        # From each row, the first that can be probed. The first late one always can.
        firsts = np.linspace(0, min(late), _EARLIER_PROBES + 2)[1:-1]
        earlier = [next(_probes(game, states, (row for row in states if row >= first))) for first in firsts]
        probes, frames = zip((0, opening), *earlier, *sorted(late.items()), strict=True)
        game.reset(state=start.state)
        more = map(KeyFilter(game.forbidden), _blind_keys(_OVERTIME * rows, random))
        _, live, ending = _fight(game, start, np.stack([*keys, *more]))
        live = np.concatenate([live, *(forks[:1] for forks in frames)])
        return ProbedMatch(start, keys, list(probes), np.concatenate([start.frame[None], *frames]), live, ending)
    return None


def _blind_keys(rows: int, random: Generator) -> Keys:
    """The players favour opposite directions and change them in spells, so they meet whichever side they are on."""
    keys = held(rows)
    for spell, player in product(range(-(-rows // _SPELL_ROWS)), range(PLAYERS)):
        row, (usual, other) = spell * _SPELL_ROWS, (Key.RIGHT, Key.LEFT)[:: -1 if (spell + player) % 2 else 1]
        while row < (end := min((spell + 1) * _SPELL_ROWS, rows)):
            move = perform(draw_move(EVERY_MOVE, random), usual if random.random() < _INWARD else other, random)
            keys[row:end, player][: len(move)] = move[: end - row]
            row += len(move)
    return keys


class _Fight(NamedTuple):
    states: dict[int, bytes]
    """Those that may be probed, by row."""
    live: Frames
    ending: Frames | None


def _fight(game: Game, start: Start, keys: Keys) -> _Fight:
    states, frames = {}, {0: start.frame}

    def steps() -> Iterator[Step]:
        for row, pressed in enumerate(keys, 1):
            frame, telemetry = game.step(pressed), game.telemetry
            if row % _BETWEEN_PROBES == 0:
                states[row], frames[row] = game.save_state(), frame
            yield pressed, frame, telemetry
            if telemetry.round_over:
                return

    fought, last = 0, deque([start.frame], maxlen=_SIGN_ROWS)
    for _, frame, _ in fight_only(game, start.frame, steps()):
        fought += 1
        last.append(frame)
    states = {row: state for row, state in states.items() if row <= fought - _ENDING_ROWS}
    ended = fought <= len(keys) - _ENDING_ROWS
    return _Fight(states, np.stack([frames[row] for row in (0, *states)]), last[0] if ended else None)


def _probes(game: Game, states: Mapping[int, bytes], rows: Iterable[int]) -> Iterator[tuple[int, Frames]]:
    return ((row, frames) for row in rows if (frames := _probe(game, states[row])) is not None)


def _probe(game: Game, state: bytes) -> Frames | None:
    if (rested := fork(game, state, REST_KEYS).end) is None:
        return None
    return np.stack([game.render(rested, keys)[-1] for keys in PROBE_KEYS])
