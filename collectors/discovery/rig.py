"""A game whose memory can be read whole, and changed."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ...episodes.frames import Frames
from ...episodes.keys import PLAYERS
from ..checks.reactions import Moment
from ..libretro.game import TrialGame
from ..libretro.machine import Button
from ..libretro.spec import LibretroSpec
from .variables import Bytes, Variable

_MOST_STATE_BYTES = 4 << 10
"""A console with next to no RAM leaves positions to its video chip, and its saved state is this small."""


class Rig(TrialGame):
    def __init__(self, document: Mapping[str, Any], folder: Path) -> None:
        super().__init__(LibretroSpec.parse(document, folder / "game.yaml"), folder)
        self.ram_bytes = len(self._console.core.ram())
        self._state_bytes = len(self._console.booted.core)

    @property
    def frame(self) -> Frames:
        return self._frame

    def ram(self) -> Bytes:
        return self._console.core.ram()

    def memory(self) -> Bytes:
        if self._state_bytes > _MOST_STATE_BYTES:
            return self.ram()
        state = self._console.core.save()[: self._state_bytes].ljust(self._state_bytes, b"\0")
        return np.concatenate([self.ram(), np.frombuffer(state, np.uint8)[::-1]])

    def shows(self, moment: Moment, player: int, button: Button) -> bool:
        """Whether a button that no key has changes the picture."""
        moment.back()
        for idle in moment.frames:
            self._console.run_row([[button] * (pad == player) for pad in range(PLAYERS)])
            self._machine.write(self._pins)
            if not np.array_equal(self._machine.frame(), idle):
                return True
        return False

    def peek(self, variable: Variable) -> int:
        return int(variable.read(self.ram()))

    def poke(self, variable: Variable, value: int) -> None:
        data = (value % 256**variable.size).to_bytes(variable.size, "little")
        self._console.core.write(dict(zip(variable.offsets, data, strict=True)))
