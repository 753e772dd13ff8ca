"""The numbers that the bytes of a game's memory might stand for."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..libretro.ram import Memory, RamLayout, RamValue
from .findings import Fields

Bytes = NDArray[np.uint8]
"""Snapshots [..., bytes]: RAM, and then a small saved state backwards, so that the offsets of a `Memory` index them."""


@dataclass(frozen=True)
class Variable:
    offsets: tuple[int, ...]
    """Of its bytes, the lowest first."""
    signed: bool = False

    @property
    def size(self) -> int:
        return len(self.offsets)

    def read(self, snapshots: Bytes) -> NDArray[np.int64]:
        data = np.ascontiguousarray(snapshots[..., self.offsets])
        return data.view(f"<{'i' if self.signed else 'u'}{self.size}")[..., 0].astype(np.int64)

    def fields(self, layout: RamLayout) -> Fields:
        if self.offsets[0] < 0:
            fields: Fields = {"address": ~self.offsets[0], "in_state": True}
        else:
            fields = {"address": layout.base + min(offset ^ layout.swapped for offset in self.offsets)}
        return fields | ({"bytes": self.size} if self.size > 1 else {}) | ({"signed": True} if self.signed else {})


def variables_in(snapshots: Bytes, ram_bytes: int, layout: RamLayout) -> list[Variable]:
    """Every way to read the bytes that vary among `snapshots`, the likeliest first for each byte."""
    low, high = snapshots.min(axis=0), snapshots.max(axis=0)
    varies, found = low != high, list[Variable]()
    for offset in np.flatnonzero(varies).tolist():
        readings: list[tuple[int, ...]] = [(offset if offset < ram_bytes else offset - len(low),)]
        if layout.swapped and not offset % 2 and offset + 1 < ram_bytes:
            # A 68000 mostly counts in words, and may keep a fraction in the low half of a long word.
            readings = [(offset, offset + 1)] * bool(varies[offset + 1] or not high[offset + 1]) + readings
            readings += [(offset, offset + 1, offset - 2, offset - 1)] * bool(offset and varies[offset - 2])
        elif not layout.swapped and offset + 1 < ram_bytes and varies[offset + 1]:
            readings.append((offset, offset + 1))
        for offsets in readings:
            changes_sign = bool(low[offsets[-1]] < 128 <= high[offsets[-1]])
            found += [Variable(offsets), *[Variable(offsets, signed=True)] * changes_sign]
    return found


def read_all(variables: Sequence[Variable], snapshots: Bytes) -> NDArray[np.float32]:
    """[snapshots, variables]."""
    return np.array([one.read(snapshots) for one in variables], np.float32).reshape(-1, len(snapshots)).T


def memories(snapshots: Bytes, values: Iterable[RamValue], layout: RamLayout) -> Iterator[Memory]:
    """What `values` need of each snapshot."""
    offsets = [offset for value in values for offset in value.offsets(layout)]
    return (dict(zip(offsets, row, strict=True)) for row in snapshots[:, offsets].tolist())
