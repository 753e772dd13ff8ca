"""Two boxes that move and hit, on which a machine with no ROM can see how bots and traces are played."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ...episodes.forbidden import Forbidden
from ...episodes.frames import Frames
from ...episodes.game import FighterTelemetry, Game, GameInfo, Start, Telemetry
from ...episodes.keys import ATTACK_KEYS, FPS, PLAYERS, ROW, Key, as_keys

_SIDE, _BOX, _HEALTH = 16, 3, 64
_NAMES = ("first", "second")
_FORBIDDEN = {"chords": [["light_punch", "light_kick"]], "motions": [{"directions": "26", "within": 12}]}


class StandIn(Game):
    """Seen from the side, from above, or with no telemetry."""

    size, matchups, forbidden = (_SIDE, _SIDE), 1, Forbidden.model_validate(_FORBIDDEN)

    def __init__(self, view: Literal["side", "overhead", "blind"]) -> None:
        self.info, self.overhead = GameInfo(name="stand-in", variant=view, fps=FPS), view == "overhead"
        self.reset()

    @property
    def portraits(self) -> dict[str, Frames]:
        return {name: np.zeros((_SIDE, _SIDE, 3), np.uint8) for name in _NAMES}

    @property
    def telemetry(self) -> Telemetry:
        return self._telemetry

    def reset(self, seed: int = 0, *, state: bytes | None = None, characters: Sequence[str] | None = None) -> Start:
        # Each player's place across and down, in eighths of a pixel, and its health.
        numbers = list(state or (seed % 32, 0, _HEALTH, 96 - seed % 16, seed % 64 * self.overhead, _HEALTH))
        self._fighters = [numbers[:3], numbers[3:]]
        return self._start(self._show(), _NAMES)

    def step(self, keys: ArrayLike) -> Frames:
        for player, row in enumerate(as_keys(keys, ROW).tolist()):
            fighter, other = self._fighters[player], self._fighters[PLAYERS - 1 - player]
            moves = row[Key.RIGHT] - row[Key.LEFT], (row[Key.CROUCH] - row[Key.JUMP]) * self.overhead
            fighter[:2] = (min(max(at + move, 0), 8 * (_SIDE - _BOX)) for at, move in zip(fighter, moves, strict=False))
            if any(row[key] for key in ATTACK_KEYS) and abs(fighter[0] - other[0]) < 8 * _BOX:
                other[2] = max(other[2] - 1, 0)
        return self._show()

    def save_state(self) -> bytes:
        return bytes(number for fighter in self._fighters for number in fighter)

    def _show(self) -> Frames:
        frame, players = np.zeros((_SIDE, _SIDE, 3), np.uint8), []
        for player, (x, y, health) in enumerate(self._fighters):
            frame[y // 8 : y // 8 + _BOX, x // 8 : x // 8 + _BOX, player] = 128 + health
            players.append(FighterTelemetry((x / 8, y / 8, x / 8 + _BOX, y / 8 + _BOX), health / _HEALTH, None))
        is_over = any(not fighter.health for fighter in players)
        self._telemetry = Telemetry(() if self.info.variant == "blind" else tuple(players), is_over)
        return frame
