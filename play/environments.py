"""What a server offers: the engine, or the real game."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import median
from typing import TYPE_CHECKING, Self

import numpy as np

from ..agents.opponent import Opponent
from ..agents.reward_reader import RewardReader
from ..episodes.cast import Cast
from ..episodes.errors import WanToFightError
from ..episodes.forbidden import Forbidden
from ..episodes.game import Game, Start
from ..episodes.keys import CHUNK_FRAMES, ROW
from ..policy.sampler import Sampler
from .computer import Computer, Difficulty, blind, seeing
from .description import describe, reader_of
from .protocol import Begin
from .recorder import Recorder
from .rollback import NeuralScreen
from .screens import GameScreen, Screen
from .setup import Setup

if TYPE_CHECKING:
    from ..models.engine import StreamingEngine

OpenGame = Callable[[], Game]
_WARM_UP_CHUNKS = 7


@dataclass
class Environment:
    """Matches are played in its engine, or in its game if it has no engine."""

    cast: Cast
    open_game: OpenGame | None
    policy: Sampler | None = None
    opponent: Opponent | None = None
    engine: "StreamingEngine | None" = None
    chunk_seconds: float = 0
    options: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Those that give `generate` this engine and, if there is one, `render` this game."""
    recorder: Recorder | None = None
    setup: Setup | None = None
    reader: RewardReader | None = None

    @classmethod
    def of_engine(
        cls, engine: "StreamingEngine", open_game: OpenGame | None, options: Mapping[str, Sequence[str]]
    ) -> Self:
        bundle = engine.bundle
        cast = replace(bundle.cast, forbidden=forbidden_moves(bundle.cast, open_game))
        opponent, reader = Opponent.of(bundle), reader_of(bundle)
        return cls(cast, open_game, bundle.policy, opponent, engine, _time_a_chunk(engine), options, reader=reader)

    def describe(self) -> dict[str, object]:
        return describe(
            self.cast,
            self.reader,
            neural=self.engine is not None,
            has_game=self.open_game is not None,
            has_policy=self.policy is not None,
            has_opponent=self.opponent is not None,
            has_setup=self.setup is not None,
        )

    def computer(self, start: Start, player: int, seed: int, difficulty: Difficulty) -> Computer:
        if self.opponent is not None:
            seat = self.opponent.seat(start.players[player].name, start.players[1 - player].name, seed)
            return seeing(seat, difficulty, seed)
        if self.policy is None:
            raise WanToFightError("There is no keyboard policy yet. Train one with `wantofight run --until policy`.")
        return blind(self.policy, seed)

    def open(self, request: Begin) -> Screen:
        if request.setup:
            if self.setup is None:
                raise WanToFightError("Only `wantofight record` on an emulated game has starts to set up.")
            return self.setup.screen(request.setup)
        if request.cast not in (None, self.describe()["id"]):
            raise WanToFightError("The characters or starts have changed since this page was opened.")
        start = self.start(request.start)
        if self.engine is not None:
            return NeuralScreen(self.engine.start(start), request.chunks, self.chunk_seconds, self.cast.game.rate)
        game = self.game_at(start)
        return GameScreen(game) if self.recorder is None else self.recorder.screen(game, start, request.seats)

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
