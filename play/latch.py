"""Turns key events, which come at any time, into one row of keys a frame."""

from collections import defaultdict, deque

import numpy as np

from ..episodes.keys import ROW, Keys

_MOST_WAITING = 6


class KeyLatch:
    """A key changes at most once a row, so a tap shorter than a frame still gets a row, also in slow motion."""

    def __init__(self) -> None:
        self._held = np.zeros(ROW, dtype=bool)
        self._waiting: defaultdict[tuple[int, int], deque[int]] = defaultdict(deque)

    def push(self, player: int, key: int, down: bool, number: int) -> None:
        waiting = self._waiting[player, key]
        if down == (self._held[player, key] ^ (len(waiting) % 2 == 1)):
            return
        if len(waiting) < _MOST_WAITING:
            waiting.append(number)
        else:
            # A fourth tap of one key that no frame has had yet. Undoing the last change leaves the key as it is held.
            waiting.pop()

    def take(self) -> tuple[Keys, list[int]]:
        """The next row [players, 8], and the numbers of the events that it is the first to hold."""
        numbers = []
        for place, waiting in self._waiting.items():
            if waiting:
                self._held[place] ^= True
                numbers.append(waiting.popleft())
        return self._held.copy(), numbers
