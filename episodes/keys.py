"""The order of the keys and the rule that ties them to frames.

Frame 0 is the start, and row i of a trace produces frame i + 1, so T rows give T + 1 frames.
"""

from enum import IntEnum
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BeforeValidator

from .errors import WanToFightError

Keys = NDArray[np.bool_]


class Key(IntEnum):
    JUMP = 0
    LEFT = 1
    CROUCH = 2
    RIGHT = 3
    LIGHT_PUNCH = 4
    LIGHT_KICK = 5
    HEAVY_PUNCH = 6
    HEAVY_KICK = 7


MIRRORED = [{Key.LEFT: Key.RIGHT, Key.RIGHT: Key.LEFT}.get(key, key) for key in Key]
"""The order of one player's keys that exchanges left and right."""
FPS = 30
PLAYERS = 2
CHUNK_FRAMES = 8
KEY_NAMES = tuple(key.name.lower() for key in Key)
ATTACK_KEYS = (Key.LIGHT_PUNCH, Key.LIGHT_KICK, Key.HEAVY_PUNCH, Key.HEAVY_KICK)
COLUMNS = tuple(f"p{player + 1}_{name}" for player in range(PLAYERS) for name in KEY_NAMES)
ROW = (PLAYERS, len(Key))
_OPPOSITES = np.array([Key.CROUCH, Key.RIGHT, Key.JUMP, Key.LEFT, *ATTACK_KEYS])
_HAS_OPPOSITE = np.arange(len(Key)) < ATTACK_KEYS[0]


def _named(name: object) -> Key:
    if str(name).upper() not in Key.__members__:
        raise ValueError(f"unknown key {name}; the keys are {', '.join(KEY_NAMES)}")
    return Key[str(name).upper()]


KeyName = Annotated[Key, BeforeValidator(_named)]
"""A key in a file that people write."""


def cancel_opposites(keys: Keys) -> Keys:
    """A copy of `keys` [..., 8] in which left with right, or jump with crouch, is neither."""
    return keys & ~(keys.take(_OPPOSITES, axis=-1) & _HAS_OPPOSITE)


def as_keys(value: ArrayLike, shape: tuple[int, ...]) -> Keys:
    """Check a caller's key array, of booleans or of 0 and 1, and cancel its opposite directions."""
    wanted = f"Keys must be booleans of shape {list(shape)}, the last two axes being players and keys"
    try:
        array = np.asarray(value)
    except ValueError:
        raise WanToFightError(f"{wanted}; got rows of unequal length.") from None
    if array.shape != shape:
        raise WanToFightError(f"{wanted}; got shape {list(array.shape)}.")
    if array.dtype != bool and (array.dtype.kind not in "iuf" or not np.isin(array, (0, 1)).all()):
        raise WanToFightError(f"{wanted}; got values other than 0 and 1.")
    return cancel_opposites(array.astype(bool))


def chord(*keys: Key) -> Keys:
    """One player's row [8] with `keys` held."""
    row = np.zeros(len(Key), dtype=bool)
    row[list(keys)] = True
    return row


def pack_rows(keys: Keys) -> bytes:
    """Rows [..., players, 8] as one byte a player, with `jump` as the highest bit."""
    return np.packbits(keys).tobytes()


def unpack_rows(data: bytes) -> Keys:
    """[T, players, 8]. A last row that was cut short is left out."""
    whole = np.frombuffer(data, np.uint8, len(data) // PLAYERS * PLAYERS)
    return np.unpackbits(whole).reshape(-1, *ROW).astype(bool)


def clip_chunks(frames: int) -> int:
    """The n of a clip of 1 + 8n frames."""
    chunks, extra = divmod(frames - 1, CHUNK_FRAMES)
    if extra or chunks < 1:
        below = 1 + CHUNK_FRAMES * max(chunks, 1)
        raise WanToFightError(f"a clip is 1 + 8n frames, and {frames} is not; use {below} or {below + CHUNK_FRAMES}")
    return chunks
