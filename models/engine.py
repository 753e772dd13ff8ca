"""The neural game: checks what callers give it, and keeps each match's state."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby
from numbers import Integral
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..episodes.errors import WanToFightError
from ..episodes.frames import Frames, Size
from ..episodes.game import Player, Start, check_identities
from ..episodes.keys import CHUNK_FRAMES, ROW, Keys, as_keys
from ..episodes.stored import short_hash
from .backends.interface import Backend, MatchState
from .bundle import Bundle
from .likeness import Mismatch

_STANDARD_STARTS, _LONGEST_PAST = 4, 128


class Snapshot(NamedTuple):
    state: tuple[MatchState, ...]
    made_by: str
    """A hash of the weights, and of how the backend keeps a state."""


class Match:
    """One match, or a batch of them, in which case keys and frames have one more axis in front."""

    def __init__(self, engine: "StreamingEngine", snapshot: Snapshot, batched: bool) -> None:
        self._engine, self._now = engine, snapshot
        self._batch_shape = (len(snapshot.state),) if batched else ()

    def step(self, keys: ArrayLike, shown: Sequence[int] | None = None) -> Frames:
        """Keys, bool [8, 2, 8] for frames, players and keys -> the next 8 frames, uint8 [8, H, W, 3].

        `shown` asks for only some of them, such as [-1] for the last.
        """
        rows = as_keys(keys, (*self._batch_shape, CHUNK_FRAMES, *ROW)).reshape(-1, CHUNK_FRAMES, *ROW)
        if shown is not None:
            if np.ndim(shown) != 1 or not len(shown):
                raise WanToFightError(f"`shown` is a list of one or more of a chunk's frames; got {shown!r}.")
            shown = [_index(frame, CHUNK_FRAMES, "A chunk's frames") for frame in shown]
        frames, state = self._engine._backend.advance(self._now.state, rows, shown)
        self._now = self._now._replace(state=tuple(state))
        return frames.reshape(*self._batch_shape, *frames.shape[1:])

    def reset(self, slot: int, start: Start, seed: int = 0) -> None:
        """Begin a new match in one slot of the batch. The others go on as they were."""
        matches = list(self._now.state)
        (matches[_index(slot, len(matches), "This batch's slots")],) = self._engine._begin([start], [seed]).state
        self._now = self._now._replace(state=tuple(matches))

    def snapshot(self) -> Snapshot:
        """All of the match's state. It costs no copy, and can be restored any number of times."""
        return self._now

    def restore(self, snapshot: Snapshot) -> None:
        if not self._engine._made(snapshot) or len(snapshot.state) != len(self._now.state):
            raise WanToFightError(
                "`restore` takes a `snapshot()` of a match with the same backend, engine and batch size."
            )
        self._now = snapshot


class StreamingEngine:
    checks_starts = False
    """Scoring gives it the real game's frames, and must see what it makes of every one."""

    def __init__(self, bundle: Bundle, backend: Backend) -> None:
        self.bundle, self._backend = bundle, backend
        self._id = short_hash(bundle.header.hashes, backend.name == "onnx")

    @property
    def backend(self) -> str:
        """The one that was taken: onnx, torch or fast."""
        return self._backend.name

    @property
    def size(self) -> Size:
        """(width, height) of every frame."""
        return self.bundle.header.size

    @property
    def steps(self) -> int:
        """The sampling steps of each chunk."""
        return len(self.bundle.header.sampler.levels)

    @property
    def starts(self) -> list[Start]:
        """Starts that came with the engine, so that play needs no game. Start i is the game's `reset(seed=i)`."""
        return list(self.bundle.cast.starts)

    def make_start(self, frame: ArrayLike, characters: Sequence[str], keys: ArrayLike | None = None) -> Start:
        """A start from any `frame`, uint8 [H, W, 3], in which players 1 and 2 are `characters`.

        With `keys` [T, 2, 8], `frame` is the T + 1 frames that they were played over. The start is then the last of
        them, and what was moving carries on.
        """
        portraits, frames, past = self.bundle.cast.portraits, np.array(frame), None
        check_identities(characters, list(portraits))
        if keys is not None:
            if frames.ndim != 4 or len(frames) <= CHUNK_FRAMES:
                raise WanToFightError(
                    f"A past is T + 1 frames [T + 1, H, W, 3] and T rows of keys, where T is {CHUNK_FRAMES} or more; "
                    f"got frames {list(frames.shape)}."
                )
            rows, count = as_keys(keys, (len(frames) - 1, *ROW)), min(len(frames) - 1, _LONGEST_PAST)
            count -= count % CHUNK_FRAMES
            frames, past = frames[-1].copy(), (frames[-1 - count : -1].copy(), rows[-count:].copy())
        start = Start(frames, b"", tuple(Player(name, portraits[name], None) for name in characters), past)
        self._begin([start], [0])
        return start

    def start(self, start: Start, seed: int = 0) -> Match:
        """A match from `start`. The same start, seed and keys give the same frames."""
        return Match(self, self._begin([start], [seed]), batched=False)

    def start_batch(self, starts: Sequence[Start], seeds: Sequence[int] | None = None) -> Match:
        """Many matches that step together. Seeds default to 0, 1, 2 and so on."""
        return Match(self, self._begin(starts, range(len(starts)) if seeds is None else seeds), batched=True)

    def branch(self, snapshot: Snapshot, count: int, seeds: Sequence[int] | None = None, slot: int = 0) -> Match:
        """A batch of `count` copies of the snapshot's match in `slot`. They keep its noise unless given `seeds`."""
        if not self._made(snapshot):
            raise WanToFightError("`branch` takes a `snapshot()` of a match with the same backend and engine.")
        if not isinstance(count, Integral) or count < 1 or (seeds is not None and not _are_seeds(seeds, count)):
            raise WanToFightError("Ask for at least one branch. Seeds are whole numbers from 0, one for each branch.")
        match = snapshot.state[_index(slot, len(snapshot.state), "The snapshot's slots")]
        copies = [match] * count if seeds is None else [match._replace(seed=seed) for seed in seeds]
        return Match(self, snapshot._replace(state=tuple(copies)), batched=True)

    def unchecked(self) -> "StreamingEngine":
        """The same engine for scoring, which refuses no start."""
        return StreamingEngine(self.bundle, self._backend)

    def _made(self, snapshot: Snapshot) -> bool:
        return isinstance(snapshot, Snapshot) and snapshot.made_by == self._id

    def _begin(self, starts: Sequence[Start], seeds: Sequence[int]) -> Snapshot:
        if not len(starts) or not _are_seeds(seeds, len(starts)):
            raise WanToFightError("Give at least one start, and for each start one seed, a whole number from 0.")
        for start in starts:
            if not isinstance(start, Start):
                raise WanToFightError(
                    "A start is one of `engine.starts`, what a game's `reset` gives, or what "
                    "`engine.make_start(frame, characters)` makes of a frame."
                )
            check_identities([player.name for player in start.players], list(self.bundle.identities))
            if start.frame.shape != (self.size[1], self.size[0], 3) or start.frame.dtype != np.uint8:
                raise WanToFightError(
                    f"The start's frame is {start.frame.dtype} {list(start.frame.shape)}, but this engine draws "
                    f"{self.size[0]}x{self.size[1]} uint8 RGB. Open the game with size=engine.size."
                )
        matches = self._first_states(starts, seeds)
        if self.checks_starts:
            self._check_likeness(starts, matches)
        return Snapshot(tuple(matches), self._id)

    def _first_states(self, starts: Sequence[Start], seeds: Sequence[int]) -> list[MatchState]:
        """Neighbours whose pasts are equally long are encoded together."""
        matches: list[MatchState] = []
        for _, run in groupby(starts, lambda start: len(_clip(start)[1])):
            frames, keys = map(np.stack, zip(*map(_clip, alike := list(run)), strict=True))
            identities = np.array([[self.bundle.identities[one.name] for one in start.players] for start in alike])
            matches += self._backend.begin(frames, keys, identities, seeds[len(matches) : len(matches) + len(alike)])
        return matches

    def _check_likeness(self, starts: Sequence[Start], matches: Sequence[MatchState]) -> None:
        if not (new := [index for index, start in enumerate(starts) if _key(start) not in self._own_starts]):
            return
        mismatches = self._mismatches([starts[index] for index in new], [matches[index] for index in new])
        for index, mismatch in zip(new, mismatches, strict=True):
            if fault := mismatch.beyond(self._usual_mismatch):
                game, names = self.bundle.cast.game, " and ".join(player.name for player in starts[index].players)
                raise WanToFightError(
                    f"The engine cannot represent {f'start {index}' if len(starts) > 1 else 'this start'}: {fault}. "
                    f"It needs a frame of {game.name}{f', on the {game.variant} stage,' if game.variant else ''} that "
                    f"shows {names} and nothing that it cannot read."
                )

    def _mismatches(self, starts: Sequence[Start], matches: Sequence[MatchState]) -> list[Mismatch]:
        no_keys = np.zeros((len(starts), CHUNK_FRAMES, *ROW), bool)
        frames, _ = self._backend.advance([match._replace(seed=0) for match in matches], no_keys, [0])
        return [Mismatch.between(start.frame, drawn) for start, drawn in zip(starts, frames[:, 0], strict=True)]

    @cached_property
    def _usual_mismatch(self) -> Mismatch:
        starts = self.starts[:_STANDARD_STARTS]
        return Mismatch(*np.max(self._mismatches(starts, self._first_states(starts, [0] * len(starts))), axis=0))

    @cached_property
    def _own_starts(self) -> set[int]:
        return set(map(_key, self.starts))


def _clip(start: Start) -> tuple[Frames, Keys]:
    """Its T + 1 frames, and the T rows between them."""
    if start.past is None:
        return start.frame[None], np.zeros((0, *ROW), bool)
    return np.concatenate([start.past[0], start.frame[None]]), start.past[1]


def _key(start: Start) -> int:
    return hash((start.frame.tobytes(), *(player.name for player in start.players)))


def _are_seeds(seeds: Sequence[int], count: int) -> bool:
    return np.shape(seeds) == (count,) and all(isinstance(seed, Integral) and seed >= 0 for seed in seeds)


def _index(value: int, count: int, what: str) -> int:
    """Counted from the end if it is negative."""
    if not isinstance(value, Integral) or not -count <= value < count:
        raise WanToFightError(f"{what} go from 0 to {count - 1}; got {value!r}.")
    return int(value) % count


def play_trace(engine: StreamingEngine, start: Start, keys: Keys, seed: int) -> Iterator[Frames]:
    """The T + 1 frames of a trace [T, players, 8] of any length. The last row is held to fill the last chunk."""
    match = engine.start(start, seed)
    yield start.frame
    for first in range(0, len(keys), CHUNK_FRAMES):
        rows = keys[first : first + CHUNK_FRAMES]
        yield from match.step(np.pad(rows, ((0, CHUNK_FRAMES - len(rows)), (0, 0), (0, 0)), mode="edge"))[: len(rows)]
