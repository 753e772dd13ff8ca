"""Episodes of the keys on which an engine went wrong, and of their neighbours, so that it can learn what happens."""

import base64
from collections.abc import Iterator, Sequence
from itertools import chain, cycle, islice
from typing import Annotated

import numpy as np
from numpy.random import Generator
from pydantic import Field

from ...episodes.keys import PLAYERS, ROW, Key, Keys, unpack_rows
from ...episodes.stored import Config
from .collection import Job, splits_for

_EPISODE_ROWS = 320
_MOST_STEPS, _MOST_DELAY, _MOST_REST = 12, 6, 48
"""In rows: of the walk before a neighbour, of either player's delay, and of the rest after it."""
_PACE = 1.4
"""A neighbour is up to this many times slower or faster."""
_Base64 = Annotated[str, Field(pattern=r"^([A-Za-z0-9+/]{4})*[A-Za-z0-9+/]{2}([A-Za-z0-9+/]{2}|[A-Za-z0-9+/]=|==)$")]


class Trace(Config):
    start_state: _Base64
    rows: _Base64
    """Of one byte a player."""

    @property
    def state(self) -> bytes:
        return base64.b64decode(self.start_state)

    @property
    def pressed(self) -> Keys:
        """Not named `keys`, which would make Prefect take the model for a mapping."""
        return unpack_rows(base64.b64decode(self.rows))


def _neighbour(keys: Keys, random: Generator) -> Keys:
    """The same keys at another distance, pace and timing."""
    paced = keys[np.arange(0, len(keys), _PACE ** random.uniform(-1, 1)).astype(int)]
    walk = int(random.integers(_MOST_STEPS + 1))
    rows = np.zeros((walk + _MOST_DELAY + len(paced), *ROW), bool)
    for player in range(PLAYERS):
        rows[: random.integers(walk + 1), player, random.choice([Key.LEFT, Key.RIGHT])] = True
        rows[walk + random.integers(_MOST_DELAY + 1) :][: len(paced), player] = paced[:, player]
    return rows


def _around(keys: Keys, begins_exactly: bool, random: Generator) -> Iterator[Keys]:
    if begins_exactly:
        yield from (keys, np.zeros((_MOST_REST, *ROW), bool))
    while True:
        yield from (_neighbour(keys, random), np.zeros((random.integers(_MOST_REST), *ROW), bool))


def mending_jobs(traces: Sequence[Trace], minutes: float, seed: int, rate: int) -> list[Job]:
    """The traces take turns, and each one's first episode begins with that very trace."""
    jobs = []
    for index, (split, trace) in enumerate(zip(splits_for(minutes, _EPISODE_ROWS, rate), cycle(traces))):
        parts = _around(trace.pressed, index < len(traces), np.random.default_rng((seed, index)))
        keys = np.array(list(islice(chain.from_iterable(parts), _EPISODE_ROWS)))
        jobs.append(Job(f"{index:05}", (seed, index), len(keys), "full", split, keys, state=trace.state))
    return jobs
