"""What a server offers: the engine, or the real game."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from statistics import median
from typing import TYPE_CHECKING

import numpy as np

from ..agents.opponent import Opponent
from ..episodes.cast import Cast
from ..episodes.errors import WanToFightError
from ..episodes.forbidden import Forbidden
from ..episodes.game import Game, Start
from ..episodes.keys import CHUNK_FRAMES, ROW
from ..policy.sampler import Sampler
from .computer import Computer, blind, seeing
from .description import describe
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
    opponent: Opponent | None = None
    setup: Setup | None = None
    forbidden = Forbidden()

    def describe(self) -> dict[str, object]:
        return describe(
            self.cast,
            neural=isinstance(self, EngineEnvironment),
            has_game=self.open_game is not None,
            has_policy=self.policy is not None,
            has_opponent=self.opponent is not None,
            has_setup=self.setup is not None,
        )

    def computer(self, start: Start, player: int, seed: int) -> Computer:
        if self.opponent is not None:
            return seeing(self.opponent.seat(start.players[player].name, start.players[1 - player].name, seed))
        if self.policy is None:
            raise WanToFightError("There is no keyboard policy yet. Train one with `wantofight run --until policy`.")
        return blind(self.policy, seed)

    def open(self, request: Begin) -> Screen:
        if request.setup:
            if self.setup is None:
                raise WanToFightError("Only `wantofight record` on an emulated game has starts to set up.")
            return self.setup
        if request.cast not in (None, self.describe()["id"]):
            raise WanToFightError("The characters or starts have changed since this page was opened.")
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
        self.cast, self.policy, self.opponent = engine.bundle.cast, engine.bundle.policy, Opponent.of(engine.bundle)
        self.chunk_seconds = _time_a_chunk(engine)
        self.forbidden = forbidden_moves(self.cast, open_game)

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


def forbidden_moves(cast: Cast, open_game: OpenGame | None) -> Forbidden:
    """Those that an engine never learnt. A bundle from before they were stored has only its game to say."""
    if cast.forbidden != Forbidden() or open_game is None:
        return cast.forbidden
    with open_game() as game:
        return game.forbidden


def _time_a_chunk(engine: "StreamingEngine") -> float:
    match, timings = engine.start(engine.starts[0]), []
    for _ in range(_WARM_UP_CHUNKS):
        began = time.perf_counter()
        match.step(np.zeros((CHUNK_FRAMES, *ROW), dtype=bool))
        timings.append(time.perf_counter() - began)
    return median(timings)
