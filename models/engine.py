"""The neural game: checks what callers give it, and keeps each match's state."""

from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..episodes.errors import WanToFightError
from ..episodes.frames import Frames, Size
from ..episodes.game import Start, check_identities
from ..episodes.keys import CHUNK_FRAMES, ROW, Keys, as_keys
from .backends.interface import Backend
from .bundle import Bundle


class Snapshot(NamedTuple):
    batch: int
    state: Any


class Match:
    """One match, or a batch of them, in which case keys and frames have one more axis in front."""

    def __init__(self, backend: Backend, snapshot: Snapshot, batched: bool) -> None:
        self._backend, (self._batch, self._state) = backend, snapshot
        self._batch_shape = (self._batch,) if batched else ()

    def step(self, keys: ArrayLike) -> Frames:
        """Keys, bool [8, 2, 8] for frames, players and keys -> the next 8 frames, uint8 [8, H, W, 3]."""
        rows = as_keys(keys, (*self._batch_shape, CHUNK_FRAMES, *ROW)).reshape(-1, CHUNK_FRAMES, *ROW)
        frames, self._state = self._backend.advance(self._state, rows)
        return frames.reshape(*self._batch_shape, *frames.shape[1:])

    def snapshot(self) -> Snapshot:
        """All of the match's state. It costs no copy, and can be restored any number of times."""
        return Snapshot(self._batch, self._state)

    def restore(self, snapshot: Snapshot) -> None:
        fits = isinstance(snapshot, Snapshot) and type(snapshot.state) is type(self._state)
        if not fits or snapshot.batch != self._batch:
            raise WanToFightError("`restore` takes a `snapshot()` of a match with the same backend and batch size.")
        self._state = snapshot.state


class StreamingEngine:
    def __init__(self, bundle: Bundle, backend: Backend) -> None:
        self.bundle, self._backend = bundle, backend

    @property
    def backend(self) -> str:
        """The one that was taken: onnx, torch or fast."""
        return self._backend.name

    @property
    def size(self) -> Size:
        """(width, height) of every frame."""
        return self.bundle.header.size

    @property
    def starts(self) -> list[Start]:
        """Starts that came with the engine, so that play needs no game. Start i is the game's `reset(seed=i)`."""
        return list(self.bundle.cast.starts)

    def start(self, start: Start, seed: int = 0) -> Match:
        """A match from `start`. The same start, seed and keys give the same frames."""
        return Match(self._backend, self._begin([start], [seed]), batched=False)

    def start_batch(self, starts: Sequence[Start], seeds: Sequence[int] | None = None) -> Match:
        """Many matches that step together. Seeds default to 0, 1, 2 and so on."""
        return Match(self._backend, self._begin(starts, range(len(starts)) if seeds is None else seeds), batched=True)

    def _begin(self, starts: Sequence[Start], seeds: Sequence[int]) -> Snapshot:
        if (
            not starts
            or len(seeds) != len(starts)
            or not all(isinstance(seed, Integral) and seed >= 0 for seed in seeds)
        ):
            raise WanToFightError("Give at least one start, and for each start one seed, a whole number from 0.")
        known = self.bundle.identities
        for start in starts:
            if not isinstance(start, Start):
                raise WanToFightError("A start is one of `engine.starts`, or what a game's `reset` gives.")
            check_identities([player.name for player in start.players], list(known))
            if start.frame.shape != (self.size[1], self.size[0], 3) or start.frame.dtype != np.uint8:
                raise WanToFightError(
                    f"The start's frame is {start.frame.dtype} {list(start.frame.shape)}, but this engine draws "
                    f"{self.size[0]}x{self.size[1]} uint8 RGB. Open the game with size=engine.size."
                )
        identities = np.array([[known[player.name] for player in start.players] for start in starts])
        frames = np.stack([start.frame for start in starts])
        return Snapshot(len(starts), self._backend.begin(frames, identities, seeds))


def play_trace(engine: StreamingEngine, start: Start, keys: Keys, seed: int) -> Iterator[Frames]:
    """The T + 1 frames of a trace [T, players, 8] of any length. The last row is held to fill the last chunk."""
    match = engine.start(start, seed)
    yield start.frame
    for first in range(0, len(keys), CHUNK_FRAMES):
        rows = keys[first : first + CHUNK_FRAMES]
        yield from match.step(np.pad(rows, ((0, CHUNK_FRAMES - len(rows)), (0, 0), (0, 0)), mode="edge"))[: len(rows)]
