"""Drives fighters together and makes them trade blows, whatever their controls are."""

import math
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from ...episodes.game import Game
from ...episodes.keys import ATTACK_KEYS, ROW, Key, Keys, chord
from .controllers import bearing_of
from .moves import mash

_MOVE_ROWS, _STEP_ROWS, _TRIES, _GOOD_ENOUGH = 12, 16, 2, 0.95
_AT_LARGE_SHARE, _REPEATED_SHARE = 0.15, 0.7


class _Strike(NamedTuple):
    gap: float
    """From which it is made, in widths of a box."""
    leans: bool
    """Whether forward is held with it, since in some games a button strikes only with a direction."""
    keys: tuple[Key, ...]
    rows: int


def spar(game: Game, players: Collection[int], random: np.random.Generator) -> Iterator[Keys]:
    """Rows [players, 8] in which `players` close in and attack. Step the game with each before taking the next."""
    landed: list[_Strike] = []
    while True:
        # Points are not always won up close, so some of the time is spent at large.
        if not game.telemetry.players or random.random() < _AT_LARGE_SHARE:
            yield from _mashed(players, random)
        elif gap(game) > 1.6:
            approach = _walk(game, players, 0)[None].repeat(_MOVE_ROWS, axis=0)
            yield from _closest(game, [approach, *(_mashed(players, random) for _ in range(_TRIES))])
        else:
            is_repeated = landed and random.random() < _REPEATED_SHARE
            strike = landed[random.integers(len(landed))] if is_repeated else _any_strike(random)
            before = _health(game)
            yield from _strike(game, players, strike, random)
            landed += [strike] * (_health(game) < before)


def gap(game: Game) -> float:
    """Between the fighters' centres, in sizes of a box."""
    one, other = game.telemetry.players
    left, top, right, bottom = one.box
    across, down = np.subtract(one.centre, other.centre)
    return math.hypot(across / (right - left), 2 * down / (bottom - top))


def _health(game: Game) -> float:
    return sum(fighter.health or 0 for fighter in game.telemetry.players)


def _mashed(players: Collection[int], random: np.random.Generator) -> Keys:
    rows = np.zeros((_MOVE_ROWS, *ROW), dtype=bool)
    for player in players:
        rows[:, player] = mash(_MOVE_ROWS, random)
    return rows


def _any_strike(random: np.random.Generator) -> _Strike:
    slant = [(), (), (), (), (Key.JUMP,), (Key.CROUCH,)][random.integers(6)]
    attack = ATTACK_KEYS[random.integers(len(ATTACK_KEYS))]
    return _Strike(random.uniform(0.4, 1.5), random.random() < 0.5, (*slant, attack), int(random.integers(2, 9)))


def _strike(game: Game, players: Collection[int], strike: _Strike, random: np.random.Generator) -> Iterator[Keys]:
    for _ in range(_STEP_ROWS):
        if not (row := _walk(game, players, strike.gap)).any():
            break
        yield row
    # A tap forward turns a fighter. Of two who strike together, neither may land, so one of them is at times late.
    yield from [_walk(game, players, 0)] * int(random.integers(3))
    strikers = [player for player in players if len(players) == 1 or random.random() < 0.7]
    row = _walk(game, strikers, 0) & strike.leans
    row[strikers] |= chord(*strike.keys)
    yield from [row] * strike.rows + [np.zeros(ROW, dtype=bool)] * int(random.integers(4, _MOVE_ROWS))


def _walk(game: Game, players: Collection[int], wanted: float) -> Keys:
    """The keys that bring the fighters to about that gap."""
    one, other = game.telemetry.players
    apart, row = abs(one.centre[0] - other.centre[0]) / (one.box[2] - one.box[0]), np.zeros(ROW, dtype=bool)
    for player in players:
        bearing = bearing_of(game, player)
        row[player] = chord(*[bearing.toward] * (apart >= wanted), *[bearing.away] * (apart < wanted / 2))
        row[player] |= bearing.line_up
    return row


def _closest(game: Game, moves: list[Keys]) -> Keys:
    """The first of `moves` is kept with no more tries if it is good enough."""
    back, gaps, before = game.bookmark(), [], gap(game)
    for rows in moves:
        for row in rows:
            game.step(row)
        gaps.append(gap(game))
        back()
        if gaps[0] < _GOOD_ENOUGH * before:
            break
    return moves[int(np.argmin(gaps))]
