"""The parts of a game file that read, test and pin values in the game's RAM."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache
from typing import Literal, Self

from pydantic import NonNegativeInt, PositiveInt, model_validator

from ...episodes.errors import WanToFightError
from ...episodes.stored import Config
from .machine import Machine

Memory = Mapping[int, int]
"""Bytes of RAM by offset. The offset ~n, which is negative, stands for byte n of the core's saved state."""


def read_memory(machine: Machine, offsets: Sequence[int]) -> Memory:
    in_ram = [offset for offset in offsets if offset >= 0]
    memory = dict(zip(in_ram, machine.read(in_ram), strict=True))
    if len(in_ram) < len(offsets):
        state = machine.save()
        if ~min(offsets) >= len(state):
            raise WanToFightError(
                f"The game file names byte {~min(offsets)} of a saved state that has {len(state)}. Correct it."
            )
        memory |= {offset: state[~offset] for offset in offsets if offset < 0}
    return memory


@lru_cache(maxsize=256)
def _from_bcd(number: int) -> int:
    return sum(int(digit, 16) * int(10**place) for place, digit in enumerate(reversed(f"{number:x}")))


@cache
def _offsets(first: int, count: int, swapped: bool) -> tuple[int, ...]:
    places = range(first, first + count)
    return tuple(place ^ 1 for place in reversed(places)) if swapped else tuple(places)


class RamLayout(Config):
    base: NonNegativeInt = 0
    """The address of the RAM's first byte."""
    swapped: bool = False
    """True for a 68000: words are big-endian, and the core keeps each pair of bytes exchanged."""

    def offsets(self, address: int, count: int) -> tuple[int, ...]:
        """Where a number's bytes lie in the core's RAM, the lowest first."""
        if address < self.base:
            raise WanToFightError(f"The game file names {address:#x}, below the RAM's `base`. Correct that address.")
        return _offsets(address - self.base, count, self.swapped)


class _Place(Config):
    address: NonNegativeInt
    bytes: Literal[1, 2, 4] = 1


class RamValue(_Place):
    """The bits `mask` of the number at `address`, less `minus`, modulo `wrap`, times `scale`, plus `offset`."""

    in_state: bool = False
    """Whether `address` counts bytes of the core's saved state, for what a game leaves to its video chip."""
    mask: PositiveInt | None = None
    signed: bool = False
    bcd: bool = False
    minus: "RamValue | None" = None
    wrap: PositiveInt | None = None
    scale: float = 1
    offset: float = 0

    @model_validator(mode="after")
    def _mask_fits(self) -> Self:
        if (self.mask or 0) >= 256**self.bytes:
            raise ValueError(f"the mask {self.mask} does not fit in {self.bytes} bytes")
        return self

    def offsets(self, layout: RamLayout) -> Iterator[int]:
        yield from self._bytes(layout)
        if self.minus is not None:
            yield from self.minus.offsets(layout)

    def read(self, layout: RamLayout, memory: Memory) -> float:
        number = int.from_bytes(bytes(map(memory.__getitem__, self._bytes(layout))), "little", signed=self.signed)
        number &= self.mask or -1
        value = (_from_bcd(abs(number)) if self.bcd else number) - (
            self.minus.read(layout, memory) if self.minus else 0
        )
        return (value % self.wrap if self.wrap else value) * self.scale + self.offset

    def _bytes(self, layout: RamLayout) -> Sequence[int]:
        if self.in_state:
            return [~(self.address + index) for index in range(self.bytes)]
        return layout.offsets(self.address, self.bytes)


class Condition(RamValue):
    equals: float | None = None
    at_most: float | None = None
    at_least: float | None = None

    @model_validator(mode="after")
    def _tests_something(self) -> Self:
        if (self.equals, self.at_most, self.at_least) == (None, None, None):
            raise ValueError("a condition needs equals, at_most or at_least")
        return self

    def holds(self, layout: RamLayout, memory: Memory) -> bool:
        value = self.read(layout, memory)
        return (
            self.equals in (None, value)
            and (self.at_most is None or value <= self.at_most)
            and (self.at_least is None or value >= self.at_least)
        )

    def explain(self, layout: RamLayout, memory: Memory) -> str:
        """What was read, beside what the condition asks for."""
        limits = {"": self.equals, "at most ": self.at_most, "at least ": self.at_least}
        wanted = " and ".join(f"{words}{limit:g}" for words, limit in limits.items() if limit is not None)
        whole = self.model_copy(update={"mask": None}).read(layout, memory)
        masked = f", which is {self.read(layout, memory):g} under the mask {self.mask:#x}" if self.mask else ""
        return f"0x{self.address:X} reads {whole:g}{masked}, and should be {wanted}"


class Pin(_Place):
    value: NonNegativeInt

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.value >= 256**self.bytes:
            raise ValueError(f"{self.value} does not fit in {self.bytes} bytes")
        return self

    def values(self, layout: RamLayout) -> dict[int, int]:
        return dict(
            zip(layout.offsets(self.address, self.bytes), self.value.to_bytes(self.bytes, "little"), strict=True)
        )
