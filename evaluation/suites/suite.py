"""A suite on disk: shards of sequences of one kind, each cut into segments of time that are read one by one."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...episodes.cast import Cast
from ...episodes.frames import Frames
from ...episodes.game import Start
from ...episodes.keys import FPS, Keys
from ...episodes.stored import Config, Document, load_arrays, save_arrays, short_hash, tree_hash
from ..config import SequenceKind
from .tracks import Cue, Flags, Track

INDEX_FILE = "protocol.json"
BINDING_PERIODS = 7
"""The segments of a long session that Table 3 counts: 71 seconds."""
_EXTRAS = ("displays", "probes", "signs")


@dataclass(frozen=True)
class Segment:
    """`keys` is [N, T, players, 8]. `truth` and `swapped` are [N, T + 1, H, W, 3], the second with keys exchanged.

    For a hit `swapped` is the last frame of its near miss, and the other way round. A match has only its probes.
    """

    kind: SequenceKind
    seeds: Sequence[int]
    """The sequences' numbers, which also seed the sampler."""
    starts: Sequence[Start]
    row: int
    """Where this segment begins in its sequences."""
    keys: Keys
    truth: Frames
    swapped: Frames
    telemetry: Track
    cues: Sequence[Cue | None]
    rate: int = FPS
    """The game's frames a second."""
    displays: Flags | None = None
    """[H, W], for hits and misses."""
    probes: NDArray[np.int64] | None = None
    """[N, probes], for matches: the rows after which they are forked."""
    signs: Frames | None = None
    """[signs, H, W, 4], for matches: how the game shows that a round is over."""

    def sequence(self, index: int) -> str:
        return f"{self.kind}/{self.seeds[index]}"

    def names(self, index: int) -> list[str]:
        return [player.name for player in self.starts[index].players]

    def only(self, index: int) -> "Segment":
        each = ("seeds", "starts", "keys", "truth", "swapped", "telemetry", "cues")
        probes = None if self.probes is None else self.probes[index : index + 1]
        return replace(self, probes=probes, **{name: getattr(self, name)[index : index + 1] for name in each})

    def save(self, folder: Path, number: int) -> None:
        arrays = {"keys": self.keys, "truth": self.truth, "swapped": self.swapped}
        extras = {name: getattr(self, name) for name in _EXTRAS if getattr(self, name) is not None}
        save_arrays(folder / f"{number:03}.npz", arrays | extras | vars(self.telemetry))


Videos = Iterable[tuple[Segment, Frames]]
"""A shard's segments in order, each with a subject's videos."""


class ShardHeader(Config):
    kind: SequenceKind
    seeds: tuple[int, ...]
    cues: tuple[tuple[Cue | None, ...], ...]
    """By segment, and then by sequence."""


class SuiteIndex(Document):
    format: int = 2
    shards: tuple[ShardHeader, ...]
    unstaged: dict[SequenceKind, str]
    """Why a kind has fewer sequences than were asked for, or shorter ones."""
    overhead: bool


def shard_name(kind: SequenceKind, first: int) -> str:
    return f"{kind}-{first:05}"


class Shard:
    """Its frames stay on disk until its segments are asked for."""

    def __init__(self, header: ShardHeader, suite: Path, suite_version: str) -> None:
        self.kind, self.seeds, self.length, self._cues = header.kind, header.seeds, len(header.cues), header.cues
        self._folder = suite / shard_name(header.kind, header.seeds[0])
        self.version = short_hash(suite_version, self._folder.name)

    def segments(self) -> Iterator[Segment]:
        cast, row = Cast.load(self._folder), 0
        for number, cues in enumerate(self._cues):
            arrays = load_arrays(self._folder / f"{number:03}.npz")
            keys, truth, swapped = (arrays.pop(name) for name in ("keys", "truth", "swapped"))
            displays, probes, signs = (arrays.pop(name, None) for name in _EXTRAS)
            rest = Track(**arrays), cues, cast.game.rate, displays, probes, signs
            yield Segment(self.kind, self.seeds, cast.starts, row, keys, truth, swapped, *rest)
            row += keys.shape[1]


class Suite:
    def __init__(self, folder: Path) -> None:
        index = SuiteIndex.read(folder / INDEX_FILE)
        self.version, self.unstaged, self.overhead = tree_hash(folder), index.unstaged, index.overhead
        self.shards = [Shard(header, folder, self.version) for header in index.shards]


def suite_version(suites: Sequence[Suite]) -> str:
    """Of those that are scored together."""
    return short_hash([suite.version for suite in suites])
