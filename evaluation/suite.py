"""The short suite: seeded starts and key traces that training never sees, rendered by the real game.

The traces come from a script and not from the policy, so a suite stays the same whatever the data.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Literal

import numpy as np

from ..collectors.moves import ATTACKS_ONLY, EVERY_MOVE, random_match
from ..episodes.cast import Cast, CastHeader
from ..episodes.frames import Frames
from ..episodes.game import Box, Game, Start
from ..episodes.keys import Keys
from ..episodes.progress import progress
from ..episodes.stored import Config, Document, load_arrays, save_arrays, short_hash, tree_hash
from .config import SuiteConfig
from .reel import Batch, Reel, batch_size

Kind = Literal["all_keys", "attack_keys"]
_MOVES = {"all_keys": EVERY_MOVE, "attack_keys": ATTACKS_ONLY}
KINDS: tuple[Kind, ...] = ("all_keys", "attack_keys")
# Collection seeds have three numbers and these have four, so the two never meet.
SUITE_SEEDS = {"validation": 1, "test": 2}
_SHARD_TRACES = 50
_INDEX_FILE = "suite.json"


@dataclass(frozen=True)
class Shard(Reel):
    last_boxes: tuple[tuple[Box, ...], ...]


class _StoredShard(Config):
    kind: Kind
    first: int
    cast: CastHeader
    last_boxes: tuple[tuple[Box, ...], ...]

    @property
    def file(self) -> str:
        return f"{self.kind}-{self.first:05}.npz"

    @property
    def seeds(self) -> range:
        return range(self.first, self.first + len(self.cast.starts))


class _Index(Document):
    config: SuiteConfig
    shards: tuple[_StoredShard, ...]


def render_suite(game: Game, config: SuiteConfig, folder: Path) -> None:
    shards, batch = [], batch_size(game.size, config.frames - 1, _SHARD_TRACES)
    with progress("ground truth", len(KINDS) * config.traces, unit="trace") as bar:
        for kind in KINDS:
            for first in range(0, config.traces, batch):
                seeds = range(first, min(first + batch, config.traces))
                starts, keys, truth, swapped, boxes = zip(
                    *(_render(game, config, kind, seed) for seed in seeds), strict=True
                )
                cast, pictures = Cast(game.info, game.portraits, starts).pack()
                shards.append(_StoredShard(kind=kind, first=first, cast=cast, last_boxes=boxes))
                arrays = {"keys": np.stack(keys), "truth": np.stack(truth), "swapped": np.stack(swapped)}
                save_arrays(folder / shards[-1].file, pictures | arrays)
                bar.update(len(seeds))
    _Index(config=config, shards=tuple(shards)).write(folder / _INDEX_FILE)


def _render(
    game: Game, config: SuiteConfig, kind: Kind, seed: int
) -> tuple[Start, Keys, Frames, Frames, tuple[Box, ...]]:
    random = np.random.default_rng([SUITE_SEEDS[config.name], KINDS.index(kind), seed, 1])
    start = game.reset(int(random.integers(2**62)))
    keys = game.forbidden.clean(random_match(config.frames - 1, _MOVES[kind], random))
    swapped, truth = game.render(start.state, keys[:, ::-1]), game.render(start.state, keys)
    return start, keys, truth, swapped, tuple(fighter.box for fighter in game.telemetry.players)


class Suite:
    """Reads one shard at a time."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._index, self.version = folder, _Index.read(folder / _INDEX_FILE), tree_hash(folder)
        self.name = self._index.config.name

    def __iter__(self) -> Iterator[Shard]:
        return chain.from_iterable(map(self._read, self._index.shards))

    def batches(self) -> list[Batch[Reel]]:
        return [
            Batch(stored.kind, short_hash(self.version, stored.file), stored.seeds, 1, partial(self._read, stored))
            for stored in self._index.shards
        ]

    def _read(self, stored: _StoredShard) -> Iterator[Shard]:
        arrays = load_arrays(self._folder / stored.file)
        starts = Cast.unpack(stored.cast, arrays).starts
        keys, truth, swapped = (arrays[name] for name in ("keys", "truth", "swapped"))
        yield Shard(stored.kind, stored.seeds, starts, 0, keys, truth, swapped, stored.last_boxes)
