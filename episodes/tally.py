"""What happens in an episode, counted as it is written, so that a dataset's statistics need only its headers."""

from collections import Counter

import numpy as np

from .game import Telemetry
from .keys import ROW, Keys
from .stored import Config


class Counts(Config):
    """A count is None where the game's telemetry cannot give it."""

    held: tuple[int, ...]
    """Rows on which each of the 16 keys is held."""
    contact: int | None
    """Frames on which the two boxes overlap."""
    side_swaps: int | None
    """Up to a KO, after which it is the game that puts the fighters back."""
    hits: int | None
    """Frames on which someone loses health."""
    kos: int | None


class Tally:
    def __init__(self, start: Telemetry) -> None:
        self._rows = Counter[bytes]()
        self._health = [fighter.health for fighter in start.players if fighter.health is not None]
        self._has_boxes, self._sides = bool(start.players), list[bool]()
        self._contact = self._hits = self._kos = 0
        self.add(np.zeros(ROW, dtype=bool), start)

    def add(self, row: Keys, telemetry: Telemetry) -> None:
        self._rows[row.tobytes()] += 1
        if not self._has_boxes:
            return
        (left, top, right, bottom), other = telemetry.players[0].box, telemetry.players[1]
        self._contact += right > other.box[0] and other.box[2] > left and bottom > other.box[1] and other.box[3] > top
        # A fighter has a side only while it is clear of the other's middle, so a scuffle is not many swaps.
        clear = not left <= other.centre[0] <= right
        if clear and not self._kos and self._sides[-1:] != [side := right < other.centre[0]]:
            self._sides.append(side)
        health = [fighter.health for fighter in telemetry.players if fighter.health is not None]
        self._hits += any(now < before for now, before in zip(health, self._health, strict=True))
        self._health, self._kos = health, self._kos or int(0 in health)

    def counts(self) -> Counts:
        held = np.array(list(self._rows.values())) @ np.array([list(row) for row in self._rows])
        return Counts(
            held=tuple(held.tolist()),
            contact=self._contact if self._has_boxes else None,
            side_swaps=max(len(self._sides) - 1, 0) if self._has_boxes else None,
            hits=self._hits if self._health else None,
            kos=self._kos if self._health else None,
        )
