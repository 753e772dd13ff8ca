"""The parts of a game file that read, test and pin values in the game's RAM."""

from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from typing import Literal, Self

from pydantic import NonNegativeInt, model_validator

from ...episodes.stored import Config


@lru_cache(maxsize=256)
def _from_bcd(data: bytes) -> int:
    return sum((10 * (byte >> 4) + (byte & 15)) * int(100**index) for index, byte in enumerate(data))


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
        return _offsets(address - self.base, count, self.swapped)


class _Place(Config):
    address: NonNegativeInt
    bytes: Literal[1, 2, 4] = 1


class RamValue(_Place):
    """The number at `address`, less `minus`, times `scale`, plus `offset`."""

    signed: bool = False
    bcd: bool = False
    minus: "RamValue | None" = None
    scale: float = 1
    offset: float = 0

    def offsets(self, layout: RamLayout) -> Iterator[int]:
        yield from layout.offsets(self.address, self.bytes)
        if self.minus is not None:
            yield from self.minus.offsets(layout)

    def read(self, layout: RamLayout, ram: Mapping[int, int]) -> float:
        data = bytes(map(ram.__getitem__, _offsets(self.address - layout.base, self.bytes, layout.swapped)))
        number = _from_bcd(data) if self.bcd else int.from_bytes(data, "little", signed=self.signed)
        return (number - (self.minus.read(layout, ram) if self.minus else 0)) * self.scale + self.offset


class Condition(RamValue):
    equals: float | None = None
    at_most: float | None = None
    at_least: float | None = None

    @model_validator(mode="after")
    def _tests_something(self) -> Self:
        if (self.equals, self.at_most, self.at_least) == (None, None, None):
            raise ValueError("a condition needs equals, at_most or at_least")
        return self

    def holds(self, layout: RamLayout, ram: Mapping[int, int]) -> bool:
        value = self.read(layout, ram)
        return (
            self.equals in (None, value)
            and (self.at_most is None or value <= self.at_most)
            and (self.at_least is None or value >= self.at_least)
        )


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
