"""Drives fighters together whatever their controls are, by trying a few moves from one state and keeping the best."""

import math
from collections.abc import Collection, Iterator

import numpy as np

from ...episodes.game import Game
from ...episodes.keys import ATTACK_KEYS, ROW, Keys, chord
from .controllers import bearing_of
from .moves import mash

_MOVE_ROWS, _TRIES, _SEARCHED_SHARE, _PLAN_MOVES, _GOOD_ENOUGH = 12, 2, 0.6, 12, 0.85


def spar(game: Game, players: Collection[int], random: np.random.Generator) -> Iterator[Keys]:
    """Rows [players, 8] in which `players` close in and attack. Step the game with each before taking the next."""
    while True:
        # Points are not always won up close, so some of the time is spent at large.
        searching = bool(game.telemetry.players) and random.random() < _SEARCHED_SHARE
        for _ in range(_PLAN_MOVES):
            rows = _move(players, random)
            if searching and not bearing_of(game, 0).in_reach:
                rows = _closest(game, [_approach(game, players), *(_move(players, random) for _ in range(_TRIES))])
            elif searching and random.random() < 0.5:
                # Most fighters can only strike while they stand.
                rows[..., : ATTACK_KEYS[0]] = False
            yield from rows


def _move(players: Collection[int], random: np.random.Generator) -> Keys:
    rows = np.zeros((_MOVE_ROWS, *ROW), dtype=bool)
    for player in players:
        rows[:, player] = mash(_MOVE_ROWS, random)
    return rows


def _approach(game: Game, players: Collection[int]) -> Keys:
    rows = np.zeros((_MOVE_ROWS, *ROW), dtype=bool)
    for player in players:
        bearing = bearing_of(game, player)
        rows[:, player] = chord(bearing.toward) | bearing.line_up
    return rows


def _closest(game: Game, moves: list[Keys]) -> Keys:
    """The first of `moves` is kept with no more tries if it is good enough."""
    state, distances, before = game.save_state(), [], _distance(game)
    for rows in moves:
        for row in rows:
            game.step(row)
        distances.append(_distance(game))
        game.reset(state=state)
        if distances[0] < _GOOD_ENOUGH * before:
            break
    return moves[int(np.argmin(distances))]


def _distance(game: Game) -> float:
    one, other = game.telemetry.players
    return math.dist(one.centre, other.centre)
