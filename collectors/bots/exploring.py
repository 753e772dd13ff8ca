"""Keys that people press and that bots and a policy seldom do: chords, long holds, mashing, idling and play at a wall.

An engine gets wrong whatever its data never showed, so collection puts stretches of these into its matches.
"""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from ...episodes.keys import ATTACK_KEYS, PLAYERS, Key, Keys, cancel_opposites

_SHORTEST, _LONGEST = 16, 256
"""In rows, of a stretch. Each doubling between them is as likely as another."""
_WHOLE_MATCHES = 0.15
"""The share of such play that lasts a whole match, as it takes to see an idle round run out of time."""
_AT_A_WALL = 0.25
Style = Callable[[int, np.random.Generator], Keys]
"""Gives one player's rows [rows, 8]."""


def _held(rows: int, random: np.random.Generator, chance: float, shortest: int, longest: int) -> Keys:
    """Chords that have each key by that `chance`."""
    chords = random.random((rows, len(Key))) < chance
    return cancel_opposites(chords.repeat(random.integers(shortest, longest + 1, rows), axis=0)[:rows])


def chords(rows: int, random: np.random.Generator) -> Keys:
    return _held(rows, random, 0.3, 3, 12)


def mashing(rows: int, random: np.random.Generator) -> Keys:
    return _held(rows, random, 0.5, 1, int(random.choice([1, 4, 8])))


def holding(rows: int, random: np.random.Generator) -> Keys:
    return _held(rows, random, 0.25, _LONGEST // 4, _LONGEST)


def idling(rows: int, random: np.random.Generator) -> Keys:
    return np.zeros((rows, len(Key)), bool)


_STYLES: tuple[Style, ...] = (chords, mashing, holding, idling)


def at_a_wall(rows: int, random: np.random.Generator) -> Keys:
    """Rows [rows, players, 8] in which both hold one direction, and each may attack at a steady pace."""
    keys = np.zeros((rows, PLAYERS, len(Key)), bool)
    keys[..., random.choice([Key.LEFT, Key.RIGHT])] = True
    for player in range(PLAYERS):
        if random.random() < 0.6:
            period = random.integers(8, 40)
            keys[(np.arange(rows) + random.integers(period)) % period < 3, player, random.choice(ATTACK_KEYS)] = True
    return keys


def stretch(rows: int, random: np.random.Generator) -> Keys:
    """Rows [rows, players, 8] of one kind of such play."""
    if random.random() < _AT_A_WALL:
        return at_a_wall(rows, random)
    styles = random.integers(len(_STYLES), size=PLAYERS if random.random() < 0.5 else 1)
    return np.stack([_STYLES[style](rows, random) for style in np.resize(styles, PLAYERS)], axis=1)


def exploring(usual: Iterator[Keys], rows: int, share: float, random: np.random.Generator) -> Iterator[Keys]:
    """`rows` rows [players, 8]. On average that `share` are in stretches of such play, and the rest are the `usual`."""
    whole = share * _WHOLE_MATCHES
    if random.random() < whole:
        yield from stretch(rows, random)
        return
    while rows:
        length = min(round(_SHORTEST * (_LONGEST / _SHORTEST) ** random.random()), rows)
        yield from stretch(length, random) if random.uniform(whole, 1) < share else islice(usual, length)
        rows -= length
