"""Long matches of blind keys, and the probes that fork them near their end. They need no telemetry.

A probe rests, so that a fallen fighter gets up. It then forks: once with no key, and once for each player's direction.
"""

from collections.abc import Iterator
from itertools import product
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
_ENDING_ROWS = 16 * CHUNK_FRAMES
"""A round may be decided for this long before it is over."""
_SPELL_ROWS, _INWARD, _TRIES = 64, 0.75, 4


class ProbedMatch(NamedTuple):
    start: Start
    keys: Keys
    probes: list[int]
    """The rows after which it is probed. The first is 0, and shows how the real fighters look."""
    frames: Frames
    """The start's, and then the last one of each fork of each probe."""


def match_rows(seconds: int, rate: int) -> int:
    return (-(-seconds * rate // _BETWEEN_PROBES) + PROBES - 1) * _BETWEEN_PROBES


def play_match(game: Game, rows: int, random: Generator) -> ProbedMatch | None:
    """Probed at its end, or just before its round's. None if no round lasts long enough for that."""
    for _ in range(_TRIES):
        start = game.reset(int(random.integers(2**62)))
        keys = np.stack(list(map(KeyFilter(game.forbidden), _blind_keys(rows + _ENDING_ROWS, random))))
        states, probes = _states(game, start, keys), dict[int, Frames]()
        for row in sorted(states, reverse=True):
            if len(probes) < PROBES and (frames := _probe(game, states[row])) is not None:
                probes[row] = frames
        if len(probes) == PROBES and (looks := _probe(game, start.state)) is not None:
            probes = dict(sorted({0: looks, **probes}.items()))
            return ProbedMatch(start, keys, list(probes), np.concatenate([start.frame[None], *probes.values()]))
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


def _states(game: Game, start: Start, keys: Keys) -> dict[int, bytes]:
    """Those that may be probed, by row."""
    states = {}

    def steps() -> Iterator[Step]:
        for row, pressed in enumerate(keys, 1):
            frame, telemetry = game.step(pressed), game.telemetry
            if row % _BETWEEN_PROBES == 0:
                states[row] = game.save_state()
            yield pressed, frame, telemetry
            if telemetry.round_over:
                return

    fought = sum(1 for _ in fight_only(game, start.frame, steps()))
    return {row: state for row, state in states.items() if row <= fought - _ENDING_ROWS}


def _probe(game: Game, state: bytes) -> Frames | None:
    if (rested := fork(game, state, REST_KEYS).end) is None:
        return None
    return np.stack([game.render(rested, keys)[-1] for keys in PROBE_KEYS])
