"""Whoever holds a player's keys during collection: a scripted bot, or a trace that is steered into contact."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from ...episodes.game import Game
from ...episodes.keys import ATTACK_KEYS, Key, Keys, chord
from .moves import EVERY_MOVE, Move, draw_move, perform
from .sight import Sight

Controller = Iterator[Keys]
"""Gives one player's keys [8] for each next frame."""

_BRAWL: Mapping[Move, float] = {**EVERY_MOVE, "wait": 1, "walk": 2, "attack": 6, "crouch_attack": 1.5}
_DIRECTIONS = [Key.JUMP, Key.LEFT, Key.CROUCH, Key.RIGHT]
_STEERING_FRAMES = 45
_LONGEST_LEAD, _FORWARD = 8, 2 / 3
_REACH, _SEEN_REACH = 1.5, 0.9
"""In widths of a box. One that is seen is as wide as a portrait, which takes in the limbs."""
_UNKNOWN_CONTROLS: Mapping[Move, float] = {"attack": 3, "lunge": 6}


class Bearing(NamedTuple):
    toward: Key
    away: Key
    in_reach: bool
    line_up: Keys
    """In a ring seen from above, the key that brings the two level."""


def bearing_of(game: Game, player: int, sight: Sight | None = None) -> Bearing:
    """`sight` serves where the game has no telemetry."""
    reach = _REACH if game.telemetry.players else _SEEN_REACH
    if not (fighters := game.telemetry.players or (sight and sight.fighters())):
        # Blind, so taken to be on its starting side. In reach, it mixes its moves and is not steered.
        return Bearing(*((Key.LEFT, Key.RIGHT) if player else (Key.RIGHT, Key.LEFT)), True, chord())
    fighter, other = fighters[player], fighters[1 - player]
    across, down = (theirs - ours for ours, theirs in zip(fighter.centre, other.centre, strict=True))
    left, top, right, bottom = fighter.box
    out_of_line = game.overhead and abs(down) > (bottom - top) / 4
    line_up = chord(Key.CROUCH if down > 0 else Key.JUMP) if out_of_line else chord()
    toward, away = (Key.RIGHT, Key.LEFT) if across > 0 else (Key.LEFT, Key.RIGHT)
    return Bearing(toward, away, abs(across) < reach * (right - left) and not out_of_line, line_up)


def idle() -> Controller:
    while True:
        yield chord()


def bot(game: Game, player: int, random: np.random.Generator, sight: Sight | None = None) -> Controller:
    """Stands in for a person: closes in more often than it backs off, and attacks most when in reach."""
    aggression = random.uniform(0.5, 0.85)
    while True:
        bearing = bearing_of(game, player, sight)
        moves = _BRAWL if bearing.in_reach else EVERY_MOVE
        if sight and bearing.in_reach:
            moves = {**moves, **_UNKNOWN_CONTROLS}
        move = draw_move({**moves, "throw": 1 if bearing.in_reach else 3} if game.throws else moves, random)
        for row in perform(move, bearing.toward if random.random() < aggression else bearing.away, random):
            yield row | bearing_of(game, player, sight).line_up if move == "walk" and game.overhead else row


def steered(
    trace: Iterable[Keys],
    game: Game,
    player: int,
    share: float,
    random: np.random.Generator,
    sight: Sight | None = None,
) -> Controller:
    """Play the rows [8] of `trace`, but for `share` of the time walk at an opponent who is out of reach.

    The keyboard policy never sees the screen, so left alone its attacks seldom land.
    """
    steering = False
    for number, row in enumerate(map(np.copy, trace)):
        if number % _STEERING_FRAMES == 0:
            steering = random.random() < share
        if steering and not (bearing := bearing_of(game, player, sight)).in_reach:
            row[_DIRECTIONS if game.overhead else [Key.LEFT, Key.RIGHT]] = False
            row |= chord(bearing.toward) | bearing.line_up
        yield row


def lunging(
    trace: Keys, game: Game, player: int, share: float, random: np.random.Generator, sight: Sight | None = None
) -> Controller:
    """Play `trace` [T, 8], but hold a direction with that `share` of the attacks that have none.

    People attack as they walk, and bots stand still for it. Half of these press both keys at once.
    """
    attacks, ways = trace[:, list(ATTACK_KEYS)].any(axis=1), np.zeros(len(trace), int)
    for first, end in np.flatnonzero(np.diff(attacks, prepend=False, append=False)).reshape(-1, 2) if share else ():
        if random.random() < share and not trace[first, [Key.LEFT, Key.RIGHT]].any():
            lead = random.integers(2) * random.integers(1, 1 + _LONGEST_LEAD)
            ways[max(first - lead, 0) : end] = 1 if random.random() < _FORWARD else -1
    held = chord()
    for row, way, turn in zip(trace, ways, np.diff(ways, prepend=0), strict=True):
        if turn and way:
            bearing = bearing_of(game, player, sight)
            held = chord(bearing.toward if way > 0 else bearing.away)
        yield row & ~chord(Key.LEFT, Key.RIGHT) | held if way else row
