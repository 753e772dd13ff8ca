"""A game whose memory can be read whole and changed, and the numbers that its bytes might stand for."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...episodes.frames import Frames
from ...episodes.keys import PLAYERS, ROW
from ..checks.reactions import Moment
from ..libretro.game import TrialGame
from ..libretro.machine import Button
from ..libretro.ram import Memory, RamLayout
from ..libretro.spec import LibretroSpec
from .findings import Fields

Bytes = NDArray[np.uint8]
Numbers = NDArray[np.float32]
_MOST_STATE_BYTES = 64 << 10


class Rig(TrialGame):
    def __init__(self, document: Mapping[str, Any], folder: Path) -> None:
        self.spec = LibretroSpec.parse(document, folder / "game.yaml")
        super().__init__(self.spec, folder)
        self.ram_bytes = len(self._console.core.ram())
        self._state_bytes = len(self._console.booted.core)

    def ram(self) -> Bytes:
        return self._console.core.ram()

    def memory(self) -> Bytes:
        """RAM, then a small saved state backwards, so that the offsets of a `Memory` index it."""
        if self._state_bytes > _MOST_STATE_BYTES:
            return self.ram()
        state = self._console.core.save()[: self._state_bytes].ljust(self._state_bytes, b"\0")
        return np.concatenate([self.ram(), np.frombuffer(state, np.uint8)[::-1]])

    def shows(self, moment: Moment, player: int, button: Button) -> bool:
        """Whether a button that no key has changes the picture."""
        self.reset(state=moment.state)
        for idle in moment.frames:
            self._console.run_row([[button] * (pad == player) for pad in range(PLAYERS)])
            self._machine.write(self._pins)
            if not np.array_equal(self._machine.frame(), idle):
                return True
        return False

    def poke(self, state: bytes, variable: "Variable", value: int, rows: int) -> tuple[int, Frames]:
        """From `state`, set a variable and idle for some rows. Gives its value then, and the frames [rows, H, W, 3]."""
        self.reset(state=state)
        data = (value % 256**variable.size).to_bytes(variable.size, "little")
        self._console.core.write(dict(zip(variable.offsets, data, strict=True)))
        frames = np.stack([self.step(np.zeros(ROW, dtype=bool)) for _ in range(rows)])
        return self.value(variable), frames

    def value(self, variable: "Variable") -> int:
        return int(variable.read(self.ram()[None])[0])


def as_memory(snapshot: Bytes, offsets: list[int]) -> Memory:
    return dict(zip(offsets, snapshot[offsets].tolist(), strict=True))


@dataclass(frozen=True)
class Variable:
    """A byte, or a word whose low byte comes first, at an offset of a `Memory`."""

    offset: int
    size: int = 1
    signed: bool = False

    @property
    def offsets(self) -> list[int]:
        return [self.offset + index * (1 if self.offset >= 0 else -1) for index in range(self.size)]

    def read(self, snapshots: Bytes) -> Numbers:
        """[snapshots] from [snapshots, bytes]."""
        data = np.ascontiguousarray(snapshots[:, self.offsets])
        return data.view(f"<{'i' if self.signed else 'u'}{self.size}")[:, 0].astype(np.float32)

    def fields(self, layout: RamLayout) -> Fields:
        if self.offset < 0:
            fields: Fields = {"address": ~self.offset, "in_state": True}
        else:
            fields = {"address": layout.base + (self.offset ^ (layout.swapped and self.size == 1))}
        return fields | ({"bytes": self.size} if self.size > 1 else {}) | ({"signed": True} if self.signed else {})


def variables_in(snapshots: Bytes, offsets: range, layout: RamLayout) -> list[Variable]:
    """Every way to read the bytes that vary among `snapshots`, the plainest first."""
    low, high = snapshots.min(axis=0)[offsets], snapshots.max(axis=0)[offsets]
    varies, changes_sign = low != high, (low < 128) & (high >= 128)
    plain, signed, words = [], [], []
    for index in np.flatnonzero(varies).tolist():
        offset = offsets[index]
        plain.append(Variable(offset))
        signed += [Variable(offset, signed=True)] * bool(changes_sign[index])
        is_aligned = offset < 0 or not (layout.swapped and offset % 2)
        if is_aligned and index + 1 < len(offsets) and varies[index + 1]:
            words.append(Variable(offset, 2, bool(changes_sign[index + 1])))
    return plain + signed + words


def read_all(variables: list[Variable], snapshots: Bytes) -> Numbers:
    """[snapshots, variables]."""
    values = np.empty((len(snapshots), len(variables)), np.float32)
    for column, variable in enumerate(variables):
        values[:, column] = variable.read(snapshots)
    return values
