"""The neural game: checks what callers give it, and keeps each match's state."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from numbers import Integral

import numpy as np
import torch
from numpy.typing import ArrayLike

from ..episodes.errors import WanToFightError
from ..episodes.frames import Frames, Size
from ..episodes.game import Start, check_identities
from ..episodes.keys import CHUNK_FRAMES, ROW, Keys, as_keys
from .bundle import Bundle
from .fast import FastStreamer
from .graph import with_graph
from .identity import players_of
from .streaming import Streamer, StreamState


class Match:
    """One match, or a batch of them, in which case keys and frames have one more axis in front."""

    def __init__(self, streamer: Streamer, state: StreamState, batched: bool) -> None:
        self._streamer, self._state = streamer, state
        self._batch_shape = (len(state.seeds),) if batched else ()

    def step(self, keys: ArrayLike) -> Frames:
        """Keys, bool [8, 2, 8] for frames, players and keys -> the next 8 frames, uint8 [8, H, W, 3]."""
        rows = as_keys(keys, (*self._batch_shape, CHUNK_FRAMES, *ROW)).reshape(-1, CHUNK_FRAMES, *ROW)
        frames, self._state = self._streamer.advance(
            self._state, torch.from_numpy(rows).to(self._streamer.codec.device)
        )
        return frames.cpu().numpy().reshape(*self._batch_shape, *frames.shape[1:])

    def snapshot(self) -> StreamState:
        """All of the match's state. It costs no copy, and can be restored any number of times."""
        return self._state

    def restore(self, snapshot: StreamState) -> None:
        if not isinstance(snapshot, StreamState) or len(snapshot.seeds) != len(self._state.seeds):
            raise WanToFightError("`restore` takes the result of `snapshot()` on a match with the same batch size.")
        self._state = snapshot


class StreamingEngine:
    def __init__(self, bundle: Bundle, fast: bool = False) -> None:
        """`fast` compiles the engine and warms it up now, so that no match waits for that."""
        self.bundle = bundle
        if fast:
            streamer = FastStreamer(bundle.streamer.codec, bundle.streamer.transformer, bundle.streamer.sampler)
            self.bundle = replace(bundle, streamer=streamer)
            streamer.warm_up(self._begin(self.starts[:1], [0]))
        else:
            self.bundle = replace(bundle, streamer=with_graph(bundle.streamer))

    @property
    def size(self) -> Size:
        """(width, height) of every frame."""
        return self.bundle.streamer.codec.size

    @property
    def starts(self) -> list[Start]:
        """Starts that came with the engine, so that play needs no game. Start i is the game's `reset(seed=i)`."""
        return list(self.bundle.cast.starts)

    def start(self, start: Start, seed: int = 0) -> Match:
        """A match from `start`. The same start, seed and keys give the same frames."""
        return Match(self.bundle.streamer, self._begin([start], [seed]), batched=False)

    def start_batch(self, starts: Sequence[Start], seeds: Sequence[int] | None = None) -> Match:
        """Many matches that step together. Seeds default to 0, 1, 2 and so on."""
        return Match(
            self.bundle.streamer, self._begin(starts, range(len(starts)) if seeds is None else seeds), batched=True
        )

    def _begin(self, starts: Sequence[Start], seeds: Sequence[int]) -> StreamState:
        if (
            not starts
            or len(seeds) != len(starts)
            or not all(isinstance(seed, Integral) and seed >= 0 for seed in seeds)
        ):
            raise WanToFightError("Give at least one start, and for each start one seed, a whole number from 0.")
        known, streamer = self.bundle.identities, self.bundle.streamer
        for start in starts:
            check_identities([player.name for player in start.players], list(known))
            if start.frame.shape != (self.size[1], self.size[0], 3) or start.frame.dtype != np.uint8:
                raise WanToFightError(
                    f"The start's frame is {start.frame.dtype} {list(start.frame.shape)}, but this engine draws "
                    f"{self.size[0]}x{self.size[1]} uint8 RGB. Open the game with size=engine.size."
                )
        device = streamer.codec.device
        identities = torch.stack([players_of([player.name for player in start.players], known) for start in starts])
        frames = torch.from_numpy(np.stack([start.frame for start in starts]))
        return streamer.begin(frames.to(device), identities.to(device), seeds)


def play_trace(engine: StreamingEngine, start: Start, keys: Keys, seed: int) -> Iterator[Frames]:
    """The T + 1 frames of a trace [T, players, 8] of any length. The last row is held to fill the last chunk."""
    match = engine.start(start, seed)
    yield start.frame
    for first in range(0, len(keys), CHUNK_FRAMES):
        rows = keys[first : first + CHUNK_FRAMES]
        yield from match.step(np.pad(rows, ((0, CHUNK_FRAMES - len(rows)), (0, 0), (0, 0)), mode="edge"))[: len(rows)]
