"""A protocol's sequences on disk: shards of one kind, each cut into stretches of time that are read one by one."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ...episodes.cast import Cast
from ...episodes.frames import Frames
from ...episodes.stored import Config, Document, load_arrays, save_arrays, short_hash, tree_hash
from ..config import Kind
from ..reel import Batch, Reel
from .tracks import Cue, Track

INDEX_FILE = "protocol.json"
BINDING_PERIODS = 7
"""The stretches of a long session that Table 3 counts: 71 seconds."""


@dataclass(frozen=True)
class Stretch(Reel):
    telemetry: Track
    cues: Sequence[Cue | None]

    def save(self, folder: Path, number: int) -> None:
        arrays = {"keys": self.keys, "truth": self.truth, "swapped": self.swapped}
        save_arrays(folder / f"{number:03}.npz", arrays | vars(self.telemetry))


Drawn = Iterable[tuple[Stretch, Frames]]
"""A shard's stretches in order, each with a subject's videos."""


class StoredShard(Config):
    kind: Kind
    seeds: tuple[int, ...]
    cues: tuple[tuple[Cue | None, ...], ...]
    """By stretch, and then by sequence."""

    @property
    def name(self) -> str:
        return shard_name(self.kind, self.seeds[0])

    def stretches(self, protocol: Path) -> Iterator[Stretch]:
        starts, row = Cast.load(protocol / self.name).starts, 0
        for number, cues in enumerate(self.cues):
            arrays = load_arrays(protocol / self.name / f"{number:03}.npz")
            keys, truth, swapped = (arrays.pop(name) for name in ("keys", "truth", "swapped"))
            yield Stretch(self.kind, self.seeds, starts, row, keys, truth, swapped, Track(**arrays), cues)
            row += keys.shape[1]


def shard_name(kind: Kind, first: int) -> str:
    return f"{kind}-{first:05}"


class ProtocolIndex(Document):
    shards: tuple[StoredShard, ...]
    unstaged: dict[Kind, str]
    """Why a kind has fewer sequences than were asked for, or shorter ones."""
    overhead: bool


class Protocol:
    def __init__(self, folder: Path) -> None:
        index = ProtocolIndex.read(folder / INDEX_FILE)
        self.version, self.unstaged, self.overhead = tree_hash(folder), index.unstaged, index.overhead
        self.batches: list[Batch[Stretch]] = [
            Batch(
                own.kind, short_hash(self.version, own.name), own.seeds, len(own.cues), partial(own.stretches, folder)
            )
            for own in index.shards
        ]
