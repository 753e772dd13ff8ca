"""What a server offers: the engine, or the real game."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from statistics import median
from typing import TYPE_CHECKING

import numpy as np

from ..episodes.cast import Cast
from ..episodes.errors import WanToFightError
from ..episodes.forbidden import Forbidden
from ..episodes.game import Game, Start
from ..episodes.keys import CHUNK_FRAMES, ROW
from ..policy.sampler import Sampler
from .protocol import Begin
from .recorder import Recorder
from .rollback import NeuralScreen
from .screens import Beside, GameScreen, Screen
from .setup import Setup

if TYPE_CHECKING:
    from ..models.engine import StreamingEngine

OpenGame = Callable[[], Game]
_WARM_UP_CHUNKS = 7


class Venue(ABC):
    cast: Cast
    policy: Sampler | None
    open_game: OpenGame | None
    forbidden = Forbidden()

    def open(self, request: Begin) -> Screen:
        if request.start >= len(self.cast.starts):
            raise WanToFightError(f"The starts go from 0 to {len(self.cast.starts) - 1}; got {request.start}.")
        if "policy" in request.seats and self.policy is None:
            raise WanToFightError("There is no keyboard policy yet. Train one with `wantofight run --until policy`.")
        return self._screen(self.cast.starts[request.start], request)

    @abstractmethod
    def _screen(self, start: Start, request: Begin) -> Screen: ...

    def game_at(self, start: Start) -> Game:
        if self.open_game is None:
            raise WanToFightError(f"{self.cast.game.name} is not installed here. Name its game file with --game.")
        game = self.open_game()
        game.reset(state=start.state)
        return game


class EngineVenue(Venue):
    def __init__(self, engine: "StreamingEngine", open_game: OpenGame | None) -> None:
        self.engine, self.open_game = engine, open_game
        self.cast, self.policy = engine.bundle.cast, engine.bundle.policy.sampler()
        self.chunk_seconds = _time_a_chunk(engine)
        if open_game is not None:
            with open_game() as game:
                self.forbidden = game.forbidden

    def _screen(self, start: Start, request: Begin) -> Screen:
        screen = NeuralScreen(self.engine.start(start), request.chunks, self.chunk_seconds)
        return Beside(self.game_at(start), screen) if request.beside else screen


class GameVenue(Venue):
    open_game: OpenGame

    def __init__(
        self, open_game: OpenGame, policy: Sampler | None, recorder: Recorder | None = None, setup: Setup | None = None
    ) -> None:
        self.open_game, self.policy, self.recorder, self.setup = open_game, policy, recorder, setup
        self.read_game()

    def read_game(self) -> None:
        with self.open_game() as game:
            self.forbidden = game.forbidden
            self.cast = Cast.of(game) if game.matchups else Cast(game.info, {}, [])

    def open(self, request: Begin) -> Screen:
        return self.setup if request.setup and self.setup else super().open(request)

    def _screen(self, start: Start, request: Begin) -> Screen:
        game = self.game_at(start)
        return GameScreen(game) if self.recorder is None else self.recorder.screen(game, request.seats)


def _time_a_chunk(engine: "StreamingEngine") -> float:
    match, timings = engine.start(engine.starts[0]), []
    for _ in range(_WARM_UP_CHUNKS):
        began = time.perf_counter()
        match.step(np.zeros((CHUNK_FRAMES, *ROW), dtype=bool))
        timings.append(time.perf_counter() - began)
    return median(timings)
