"""Keeps special moves out of play, as the paper does (3.1), by holding back the attack that would complete one."""

from collections import deque
from collections.abc import Iterable
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from .keys import ATTACK_KEYS, PLAYERS, ROW, KeyName, Keys
from .stored import Config

_MIRROR = str.maketrans("147369", "369147")


class Motion(Config):
    directions: Annotated[str, Field(pattern=r"^[1-9]{2,}$", coerce_numbers_to_str=True)]
    """As on a keypad, facing right: 236 is down, down and forward, forward. Its mirror image is forbidden too."""
    within: PositiveInt
    """Rows, from the first direction to the attack."""


class Forbidden(Config):
    chords: tuple[Annotated[tuple[KeyName, ...], Field(min_length=2)], ...] = ()
    motions: tuple[Motion, ...] = ()

    @model_validator(mode="after")
    def _chords_have_an_attack(self) -> "Forbidden":
        if not all(set(chord) & set(ATTACK_KEYS) for chord in self.chords):
            raise ValueError("a forbidden chord needs an attack key")
        return self

    def clean(self, keys: Keys) -> Keys:
        """A trace [T, players, 8] as the game may have it."""
        return np.array(list(map(KeyFilter(self), keys)))


class KeyFilter:
    """Takes one match's rows [players, 8] in order. An attack that is held back stays so until it is released."""

    def __init__(self, forbidden: Forbidden) -> None:
        self._forbidden = forbidden
        longest = max((motion.within for motion in forbidden.motions), default=1)
        self._directions = [deque[str](maxlen=longest) for _ in range(PLAYERS)]
        self._applied, self._held_back = np.zeros((2, *ROW), dtype=bool)

    def __call__(self, row: Keys) -> Keys:
        if not (self._forbidden.chords or self._forbidden.motions):
            return row
        self._held_back &= row
        for keys, applied, held_back, past in zip(row, self._applied, self._held_back, self._directions, strict=True):
            past.append(str(5 + np.dot(keys[:4], (3, -1, -3, 1))))
            new = [key for key in ATTACK_KEYS if keys[key] and not applied[key]]
            if new and self._ends_a_motion("".join(past)):
                held_back[new] = True
            for chord in self._forbidden.chords:
                if (keys & ~held_back)[list(chord)].all():
                    held_back[max(set(chord) & set(ATTACK_KEYS), key=lambda key: (key in new, key))] = True
        self._applied = row & ~self._held_back
        return self._applied

    def _ends_a_motion(self, past: str) -> bool:
        return any(
            _in_order(directions, past[-motion.within :])
            for motion in self._forbidden.motions
            for directions in (motion.directions, motion.directions.translate(_MIRROR))
        )


def _in_order(wanted: str, seen: Iterable[str]) -> bool:
    rest = iter(seen)
    return all(direction in rest for direction in wanted)
