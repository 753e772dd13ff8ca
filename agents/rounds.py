"""A batch of rounds that are played a chunk at a time, in an engine or in a real game alike."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import deepcopy
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..collectors.bots.controllers import Controller
from ..episodes.cast import Cast
from ..episodes.errors import WanToFightError
from ..episodes.forbidden import KeyFilter
from ..episodes.frames import Frames, Size
from ..episodes.game import Game, Start, Telemetry
from ..episodes.keys import CHUNK_FRAMES, PLAYERS, Keys, cancel_opposites
from ..models.backends.interface import MatchState
from ..models.engine import StreamingEngine
from .config import ROUND_SECONDS
from .reward_reader import RewardReader, Standing

if TYPE_CHECKING:
    from .sight import Sight

Controllers = Sequence[Sequence[Controller]]
"""For each slot, each player's."""


class SavedRound(NamedTuple):
    source: tuple[object, ...]
    arrays: tuple[NDArray[Any], ...]
    key_filter: KeyFilter
    state: Any
    """The engine's, or the game's."""


class Rounds(ABC):
    """Each array has a row for each slot."""

    throws: bool
    overhead: bool
    _source: tuple[object, ...]
    """What another batch must share to go on from a round of this one."""

    def __init__(self, count: int, size: Size, cast: Cast, seconds: float) -> None:
        if not (isinstance(count, int | np.integer) and count >= 1 and seconds > 0):
            raise WanToFightError(f"Ask for one round or more, of over 0 seconds; got {count!r} of {seconds!r}.")
        self.count, self.size, self.info, self.names = count, size, cast.game, list(cast.portraits)
        self._most_chunks, self._forbidden = seconds * cast.game.fps / CHUNK_FRAMES, cast.forbidden
        self._filters = [KeyFilter(cast.forbidden) for _ in range(count)]
        self.frames: Frames = np.zeros((count, size[1], size[0], 3), np.uint8)
        self.identities = np.zeros((count, PLAYERS), np.int64)
        self.health = np.ones((count, PLAYERS), np.float32)
        self.over = np.zeros(count, bool)
        self.chunks, self._hurt_frames = np.zeros((2, count), np.int64)

    @property
    def cut_short(self) -> NDArray[np.bool_]:
        return ~self.over & (self.chunks >= self._most_chunks)

    def reset(self, slot: int, seed: int, start: Start | None = None) -> None:
        """The seed picks the start, unless one is given."""
        start, standing = self._begin(slot, seed, start)
        self.frames[slot], self.health[slot] = start.frame, standing.health
        self.over[slot] = self.chunks[slot] = self._hurt_frames[slot] = 0
        self._filters[slot] = KeyFilter(self._forbidden)
        self.identities[slot] = [self.names.index(player.name) for player in start.players]

    def step(self, controllers: Controllers) -> NDArray[np.float32]:
        """Plays one chunk. A player's reward [count, players] is the health that the other lost, less its own loss."""
        self.frames, standing = self._play(controllers)
        lost, self.health, self.over = self.health - standing.health, standing.health, standing.over
        self.chunks += 1
        return lost[:, ::-1] - lost

    def save(self, slot: int) -> SavedRound:
        arrays = tuple(array[slot].copy() for array in self._arrays)
        return SavedRound(self._source, arrays, deepcopy(self._filters[slot]), self._save(slot))

    def restore(self, slot: int, saved: SavedRound) -> None:
        if saved.source != self._source:
            raise WanToFightError("That snapshot is of another engine, backend, game, size or source of rewards.")
        self._restore(slot, saved.state)
        self._filters[slot] = deepcopy(saved.key_filter)
        for array, value in zip(self._arrays, saved.arrays, strict=True):
            array[slot] = value

    @property
    def _arrays(self) -> tuple[NDArray[Any], ...]:
        return self.frames, self.identities, self.health, self.over, self.chunks, self._hurt_frames

    def close(self) -> None:  # noqa: B027 - only a real game holds anything
        """Release the game."""

    def _row(self, slot: int, players: Sequence[Controller]) -> Keys:
        return self._filters[slot](cancel_opposites(np.array(list(map(next, players)))))

    @abstractmethod
    def telemetry(self, slot: int) -> Telemetry:
        """That slot's, for a scripted bot while it is asked for keys."""

    @abstractmethod
    def _save(self, slot: int) -> Any: ...

    @abstractmethod
    def _restore(self, slot: int, state: Any) -> None: ...

    @abstractmethod
    def _begin(self, slot: int, seed: int, start: Start | None) -> tuple[Start, Standing]: ...

    @abstractmethod
    def _play(self, controllers: Controllers) -> tuple[Frames, Standing]:
        """The chunk's last frames, and what they show."""


class EngineRounds(Rounds):
    """An engine goes on into the next round, and may draw the end of one in a way that its reader does not know."""

    def __init__(
        self, engine: StreamingEngine, reader: RewardReader, count: int, seconds: float = ROUND_SECONDS
    ) -> None:
        super().__init__(count, engine.size, engine.bundle.cast, seconds)
        self.reader, self._engine = reader, engine
        self._match = engine.start_batch(engine.starts[:1] * count)
        self._seen: list[Telemetry] | None = None
        self.throws, self.overhead = reader.header.throws, reader.header.overhead
        self._source = (self._match.snapshot().made_by,)

    @cached_property
    def sight(self) -> "Sight":
        from .sight import Sight

        return Sight(self._engine.bundle.cast)

    def telemetry(self, slot: int) -> Telemetry:
        """An engine has none, so this is what can be made out in the latest frame."""
        if self._seen is None:
            self._seen = self.sight.telemetry(self.frames, self.identities)
        return self._seen[slot]

    def _save(self, slot: int) -> MatchState:
        return self._match.snapshot().state[slot]

    def _restore(self, slot: int, state: MatchState) -> None:
        now, self._seen = self._match.snapshot(), None
        self._match.restore(now._replace(state=(*now.state[:slot], state, *now.state[slot + 1 :])))

    def _begin(self, slot: int, seed: int, start: Start | None) -> tuple[Start, Standing]:
        starts, self._seen = self._engine.starts, None
        self._match.reset(slot, start := starts[seed % len(starts)] if start is None else start, seed)
        return start, self.reader.read(start.frame[None])

    def _play(self, controllers: Controllers) -> tuple[Frames, Standing]:
        keys = [[self._row(slot, players) for _ in range(CHUNK_FRAMES)] for slot, players in enumerate(controllers)]
        frames, self._seen = self._match.step(np.array(keys), shown=[-1])[:, 0], None
        health, time_up = self.reader.read(frames)
        # Damage that showed for a second was no glitch, so two full bars after it are the next round's.
        full = (health == 1).all(axis=1)
        refilled = full & (self._hurt_frames >= self.info.fps)
        self._hurt_frames = np.where(full, 0, self._hurt_frames + CHUNK_FRAMES)
        timed_out = (self.chunks + 1) * CHUNK_FRAMES >= (self.reader.header.round_frames or np.inf)
        return frames, Standing(np.where(refilled[:, None], self.health, health), time_up | refilled | timed_out)


class GameRounds(Rounds):
    """The slots take turns in one game, through its saved states, which spares loading a core for each."""

    def __init__(
        self,
        game: Game,
        reader: RewardReader | None,
        count: int,
        seconds: float = ROUND_SECONDS,
        starts: int | None = None,
    ) -> None:
        """With no `reader`, rewards come from the game's telemetry. With `starts`, seeds go round that many."""
        super().__init__(count, game.size, Cast(game.info, game.portraits, [], game.forbidden), seconds)
        if reader is not None and (reader.header.game, reader.header.size) != (game.info, tuple(game.size)):
            raise WanToFightError(
                f"The engine's reward reader is for {reader.header.game} at {list(reader.header.size)}, and this is "
                f"{game.info} at {list(game.size)}. Open the engine's game and stage, with size=engine.size."
            )
        self._game, self._reader, self._loaded = game, reader, 0
        self._states, self._starts, self.throws, self.overhead = [b""] * count, starts, game.throws, game.overhead
        self._source = game.info, tuple(game.size), reader and reader.header.hash

    def close(self) -> None:
        self._game.close()

    def telemetry(self, slot: int) -> Telemetry:
        return self._game.telemetry

    def _save(self, slot: int) -> bytes:
        return self._game.save_state() if slot == self._loaded else self._states[slot]

    def _restore(self, slot: int, state: bytes) -> None:
        self._put_aside(slot)
        self._game.reset(state=state)

    def _begin(self, slot: int, seed: int, start: Start | None) -> tuple[Start, Standing]:
        if start is not None and not (isinstance(start, Start) and start.state):
            raise WanToFightError("A real game begins from a start that its `reset` gave, or from one of its engine's.")
        self._put_aside(slot)
        seed = seed if self._starts is None else seed % self._starts
        start = self._game.reset(seed) if start is None else self._game.reset(state=start.state)
        return start, self._reader.read(start.frame[None]) if self._reader else Standing.of(self._game.telemetry)

    def _play(self, controllers: Controllers) -> tuple[Frames, Standing]:
        frames, standings = np.empty_like(self.frames), []
        for slot, players in enumerate(controllers):
            if self._put_aside(slot):
                self._game.reset(state=self._states[slot])
            for _ in range(CHUNK_FRAMES):
                frame = self._game.step(self._row(slot, players))
                # The next frame may be another round's.
                if self._reader is None and (telemetry := self._game.telemetry).round_over:
                    break
            frames[slot] = frame
            standings += [] if self._reader else [Standing.of(telemetry)]
        if self._reader:
            return frames, self._reader.read(frames)
        return frames, Standing(*map(np.stack, zip(*standings, strict=True)))

    def _put_aside(self, slot: int) -> bool:
        """Saves the slot that is in the game, if that is not `slot`, and says whether it did."""
        if slot == self._loaded:
            return False
        self._states[self._loaded], self._loaded = self._game.save_state(), slot
        return True
