"""What a server offers: the engine, or the real game."""

import time
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from statistics import median
from typing import TYPE_CHECKING

import numpy as np

from ..episodes.cast import Cast
from ..episodes.errors import WanToFightError
from ..episodes.forbidden import Forbidden
from ..episodes.frames import size_of
from ..episodes.game import Game, Start
from ..episodes.keys import CHUNK_FRAMES, ROW
from ..episodes.stored import short_hash
from ..policy.sampler import Sampler
from .protocol import Begin
from .recorder import Recorder
from .rollback import NeuralScreen
from .screens import GameScreen, Screen
from .setup import Setup

if TYPE_CHECKING:
    from ..models.engine import StreamingEngine

OpenGame = Callable[[], Game]
_WARM_UP_CHUNKS = 7


class Environment(ABC):
    cast: Cast
    policy: Sampler | None
    open_game: OpenGame | None
    setup: Setup | None = None
    forbidden = Forbidden()

    def describe(self) -> dict[str, object]:
        """All that a page is built from. A page that finds another `id` here is out of date."""
        cast, names = self.cast, list(self.cast.portraits)
        description = {
            "game": cast.game.name,
            "rate": cast.game.rate,
            "neural": isinstance(self, EngineEnvironment),
            "has_game": self.open_game is not None,
            "has_policy": self.policy is not None,
            "has_setup": self.setup is not None,
            "names": names,
            "starts": [
                {"players": [names.index(player.name) for player in start.players], "boxes": _boxes(start)}
                for start in cast.starts
            ],
        }
        portraits = [zlib.crc32(picture.tobytes()) for picture in cast.portraits.values()]
        return {"id": short_hash(description, cast.game, portraits), **description}

    def open(self, request: Begin) -> Screen:
        if request.setup:
            if self.setup is None:
                raise WanToFightError("Only `wantofight record` on an emulated game has starts to set up.")
            return self.setup
        if request.cast not in (None, self.describe()["id"]):
            raise WanToFightError("The characters or starts have changed since this page was opened.")
        if "policy" in request.seats and self.policy is None:
            raise WanToFightError("There is no keyboard policy yet. Train one with `wantofight run --until policy`.")
        return self._screen(self.start(request.start), request)

    @abstractmethod
    def _screen(self, start: Start, request: Begin) -> Screen: ...

    def start(self, index: int) -> Start:
        if index >= len(self.cast.starts):
            raise WanToFightError(f"The starts go from 0 to {len(self.cast.starts) - 1}; got {index}.")
        return self.cast.starts[index]

    def game_at(self, start: Start) -> Game:
        if self.open_game is None:
            raise WanToFightError(f"{self.cast.game.name} is not installed here. Name its game file with --game.")
        game = self.open_game()
        game.reset(state=start.state)
        return game


class EngineEnvironment(Environment):
    def __init__(
        self, engine: "StreamingEngine", open_game: OpenGame | None, options: Mapping[str, Sequence[str]]
    ) -> None:
        """`options` are those that give `generate` this engine and, if there is one, `render` this game."""
        self.engine, self.open_game, self.options = engine, open_game, options
        self.cast, self.policy = engine.bundle.cast, engine.bundle.policy
        self.chunk_seconds = _time_a_chunk(engine)
        if open_game is not None:
            with open_game() as game:
                self.forbidden = game.forbidden

    def _screen(self, start: Start, request: Begin) -> Screen:
        return NeuralScreen(self.engine.start(start), request.chunks, self.chunk_seconds, self.cast.game.rate)


class GameEnvironment(Environment):
    open_game: OpenGame
    problem: str | None
    """Why the game's starts cannot be played."""

    def __init__(
        self, open_game: OpenGame, policy: Sampler | None, recorder: Recorder | None = None, setup: Setup | None = None
    ) -> None:
        self.open_game, self.policy, self.recorder, self.setup = open_game, policy, recorder, setup
        self.read_game()

    def read_game(self) -> None:
        """A start that does not work leaves the cast empty, which leads to the set-up page, where it can be removed."""
        with self.open_game() as game:
            self.forbidden, self.problem, empty = game.forbidden, None, Cast(game.info, {}, [])
            try:
                self.cast = Cast.of(game) if game.matchups else empty
            except WanToFightError as error:
                if self.setup is None:
                    raise
                self.cast, self.problem = empty, str(error)

    def _screen(self, start: Start, request: Begin) -> Screen:
        game = self.game_at(start)
        return GameScreen(game) if self.recorder is None else self.recorder.screen(game, start, request.seats)


def _boxes(start: Start) -> list[list[float]] | None:
    """Each player's, as shares of the frame."""
    boxes = [player.box for player in start.players if player.box is not None]
    return np.divide(boxes, size_of(start.frame) * 2).round(3).tolist() if boxes else None


def _time_a_chunk(engine: "StreamingEngine") -> float:
    match, timings = engine.start(engine.starts[0]), []
    for _ in range(_WARM_UP_CHUNKS):
        began = time.perf_counter()
        match.step(np.zeros((CHUNK_FRAMES, *ROW), dtype=bool))
        timings.append(time.perf_counter() - began)
    return median(timings)
