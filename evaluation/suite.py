"""A suite: seeded starts and key traces that training never sees, rendered by the real game.

The traces come from a script and not from the policy, so a suite stays the same whatever the data.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from ..collectors.moves import ATTACKS_ONLY, EVERY_MOVE, random_match
from ..episodes.cast import Cast, CastHeader
from ..episodes.frames import Frames
from ..episodes.game import Box, Game, Start
from ..episodes.keys import Keys
from ..episodes.progress import progress
from ..episodes.stored import Config, Document, load_arrays, save_arrays
from .config import SuiteConfig

Kind = Literal["all_keys", "attack_keys"]
_MOVES = {"all_keys": EVERY_MOVE, "attack_keys": ATTACKS_ONLY}
_KINDS: tuple[Kind, ...] = ("all_keys", "attack_keys")
# Collection seeds have three numbers and these have four, so the two never meet.
_SEEDS = {"validation": 1, "test": 2}
_SHARD_TRACES = 50
_INDEX_FILE = "suite.json"


@dataclass(frozen=True)
class Shard:
    """Some traces of one kind. `truth` and `swapped` are [N, T + 1, H, W, 3], the second with the keys exchanged."""

    kind: Kind
    seeds: range
    starts: Sequence[Start]
    keys: Keys
    truth: Frames
    swapped: Frames
    last_boxes: tuple[tuple[Box, ...], ...]


class _StoredShard(Config):
    kind: Kind
    first: int
    cast: CastHeader
    last_boxes: tuple[tuple[Box, ...], ...]

    @property
    def file(self) -> str:
        return f"{self.kind}-{self.first:05}.npz"


class _Index(Document):
    config: SuiteConfig
    shards: tuple[_StoredShard, ...]


def render_suite(game: Game, config: SuiteConfig, folder: Path) -> None:
    shards = []
    with progress("ground truth", len(_KINDS) * config.traces, unit="trace") as bar:
        for kind in _KINDS:
            for first in range(0, config.traces, _SHARD_TRACES):
                seeds = range(first, min(first + _SHARD_TRACES, config.traces))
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
    random = np.random.default_rng([_SEEDS[config.name], _KINDS.index(kind), seed, 1])
    start = game.reset(int(random.integers(2**62)))
    keys = game.forbidden.clean(random_match(config.frames - 1, _MOVES[kind], random))
    swapped, truth = game.render(start.state, keys[:, ::-1]), game.render(start.state, keys)
    return start, keys, truth, swapped, tuple(fighter.box for fighter in game.telemetry.players)


class Suite:
    """Reads one shard at a time."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._index = folder, _Index.read(folder / _INDEX_FILE)

    def __len__(self) -> int:
        return len(self._index.shards)

    def __iter__(self) -> Iterator[Shard]:
        for stored in self._index.shards:
            arrays = load_arrays(self._folder / stored.file)
            starts = Cast.unpack(stored.cast, arrays).starts
            seeds = range(stored.first, stored.first + len(starts))
            yield Shard(
                stored.kind, seeds, starts, arrays["keys"], arrays["truth"], arrays["swapped"], stored.last_boxes
            )
