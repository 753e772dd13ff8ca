"""What a subject is given: some sequences over one stretch of time, with the real game's frames."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from ..episodes.frames import Frames, Size
from ..episodes.game import Start
from ..episodes.keys import Keys

_BATCH_PIXELS = 20_000_000


def batch_size(size: Size, rows: int, most: int) -> int:
    """How many sequences of `rows` rows to hold and draw at once."""
    return min(max(_BATCH_PIXELS // (rows * size[0] * size[1]), 1), most)


@dataclass(frozen=True)
class Reel:
    """`keys` is [N, T, players, 8]. `truth` and `swapped` are [N, T + 1, H, W, 3], the second with keys exchanged."""

    kind: str
    seeds: Sequence[int]
    """The sequences' numbers, which also seed the sampler."""
    starts: Sequence[Start]
    row: int
    """Where this stretch begins in its sequences."""
    keys: Keys
    truth: Frames
    swapped: Frames

    def sequence(self, index: int) -> str:
        return f"{self.kind}/{self.seeds[index]}"

    def names(self, index: int) -> list[str]:
        return [player.name for player in self.starts[index].players]

    def only(self, index: int) -> "Reel":
        one = slice(index, index + 1)
        return Reel(
            self.kind, self.seeds[one], self.starts[one], self.row, self.keys[one], self.truth[one], self.swapped[one]
        )


R_co = TypeVar("R_co", bound=Reel, covariant=True)


@dataclass(frozen=True)
class Batch(Generic[R_co]):
    """Some sequences of one kind, which stay on disk until their reels are asked for."""

    kind: str
    version: str
    seeds: Sequence[int]
    length: int
    """How many reels follow one another."""
    reels: Callable[[], Iterator[R_co]]
