"""The moves among which an agent chooses, each one chunk long, as they are for a fighter who faces right."""

import numpy as np

from ..episodes.keys import ATTACK_KEYS, CHUNK_FRAMES, Key, Keys, chord

_TAP_FRAMES = 5
"""An attack is let go before the chunk ends, since in some games a held button acts only once."""
_DIRECTIONS = [
    (*across, *down) for down in ((), (Key.JUMP,), (Key.CROUCH,)) for across in ((), (Key.RIGHT,), (Key.LEFT,))
]


def mirrored(rows: Keys) -> Keys:
    return rows[..., [Key.JUMP, Key.RIGHT, Key.CROUCH, Key.LEFT, *ATTACK_KEYS]]


def _move(directions: tuple[Key, ...], *attack: Key) -> Keys:
    return np.stack([chord(*directions, *attack * (frame < _TAP_FRAMES)) for frame in range(CHUNK_FRAMES)])


THROW: Keys = np.repeat([chord(Key.CROUCH), chord(Key.RIGHT), chord(Key.LIGHT_PUNCH), chord()], [2, 2, 3, 1], axis=0)
"""Down, forward and a punch, which is the genre's usual special move."""
MOVES: Keys = np.stack(
    [
        *map(_move, _DIRECTIONS),
        *(_move(stance, attack) for stance in ((), (Key.CROUCH,)) for attack in ATTACK_KEYS),
        *(_move((Key.JUMP, Key.RIGHT), attack) for attack in (Key.HEAVY_PUNCH, Key.HEAVY_KICK)),
        THROW,
    ]
)
"""[moves, frames, keys]."""
BY_SIDE: Keys = np.stack([MOVES, mirrored(MOVES)])
"""The moves for facing right, and then for facing left."""
