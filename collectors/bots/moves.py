"""The basic moves of a fighting game as short key sequences, from which bots and test traces are made."""

from collections.abc import Mapping
from typing import Literal

import numpy as np

from ...episodes.keys import ATTACK_KEYS, PLAYERS, Key, Keys, cancel_opposites, chord

Move = Literal["wait", "walk", "jump", "leap", "crouch", "attack", "crouch_attack", "air_attack", "throw", "lunge"]
EVERY_MOVE: Mapping[Move, float] = {
    "wait": 1.5, "walk": 4, "jump": 0.7, "leap": 1.3, "crouch": 1,
    "attack": 2.5, "crouch_attack": 0.7, "air_attack": 0.6,
}  # fmt: skip
ATTACKS_ONLY: Mapping[Move, float] = {"wait": 1, "attack": 2}
_PUNCHES = (Key.LIGHT_PUNCH, Key.HEAVY_PUNCH)
_BURST_ROWS = 12


def draw_move(weights: Mapping[Move, float], random: np.random.Generator) -> Move:
    shares = np.array(list(weights.values()))
    return list(weights)[random.choice(len(shares), p=shares / shares.sum())]


def perform(move: Move, direction: Key, random: np.random.Generator) -> Keys:
    """One player's rows [T, 8] for `move`, with seeded timing."""
    attack = ATTACK_KEYS[random.integers(len(ATTACK_KEYS))]

    def hold(shortest: int, longest: int, *keys: Key) -> Keys:
        return np.tile(chord(*keys), (int(random.integers(shortest, longest + 1)), 1))

    match move:
        case "wait":
            parts = [hold(3, 16)]
        case "walk":
            parts = [hold(5, 20, direction)]
        case "jump":
            parts = [hold(3, 7, Key.JUMP), hold(6, 14)]
        case "leap":
            parts = [hold(3, 8, Key.JUMP, direction), hold(4, 12, direction)]
        case "crouch":
            parts = [hold(6, 18, Key.CROUCH)]
        case "attack":
            parts = [hold(2, 6, attack), hold(4, 10)]
        case "crouch_attack":
            parts = [hold(2, 5, Key.CROUCH), hold(2, 5, Key.CROUCH, attack), hold(3, 8, Key.CROUCH)]
        case "air_attack":
            parts = [hold(3, 6, Key.JUMP, direction), hold(2, 5, direction), hold(2, 5, direction, attack), hold(3, 8)]
        case "lunge":
            # In some games a button strikes only with a direction.
            slant = [(), (), (Key.CROUCH,), (Key.JUMP,)][random.integers(4)]
            parts = [hold(3, 8, direction, *slant, attack), hold(3, 8)]
        case "throw":
            # As with people, it is at times too slow, or ends in a kick.
            punch = attack if random.random() < 0.3 else _PUNCHES[random.integers(len(_PUNCHES))]
            roll = [hold(2, 5, Key.CROUCH), hold(0, 2, Key.CROUCH, direction), hold(1, 4, direction)]
            pause = hold(0, 8 if random.random() < 0.3 else 0)
            parts = [*roll, pause, hold(2, 5, punch, *[direction] * (random.random() < 0.5)), hold(4, 12)]
    return np.concatenate(parts)


def random_trace(rows: int, weights: Mapping[Move, float], random: np.random.Generator) -> Keys:
    """One player's `rows` rows [rows, 8] of moves that ignore the screen."""
    parts: list[Keys] = []
    while sum(len(part) for part in parts) < rows:
        parts.append(perform(draw_move(weights, random), Key.LEFT if random.random() < 0.5 else Key.RIGHT, random))
    return np.concatenate(parts)[:rows]


def random_match(rows: int, weights: Mapping[Move, float], random: np.random.Generator) -> Keys:
    """A `random_trace` for each player, as [rows, players, 8]."""
    return np.stack([random_trace(rows, weights, random) for _ in range(PLAYERS)], axis=1)


def wander(rows: int, random: np.random.Generator) -> Keys:
    """One player's rows [rows, 8] of long holds of direction keys, which scatter the fighters before a start."""
    directions = random.random((rows, len(Key))) < 0.5
    directions[:, ATTACK_KEYS] = False
    return cancel_opposites(directions.repeat(random.integers(3, 20, rows), axis=0)[:rows])


def mash(rows: int, random: np.random.Generator) -> Keys:
    """One player's rows [rows, 8] that suit any controls: long holds of directions, with bursts of one attack."""
    keys = wander(rows, random)
    for start in range(0, rows, _BURST_ROWS):
        if random.random() < 0.5:
            # Tapped, since a held button may act only once.
            taps = start + np.flatnonzero(np.arange(min(_BURST_ROWS, rows - start)) % 4 < 2)
            keys[taps, ATTACK_KEYS[random.integers(len(ATTACK_KEYS))]] = True
    return keys
