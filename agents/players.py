"""Whoever holds a player's keys in a round: the keyboard policy, a scripted bot, a fixed pattern or a trained agent."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count, cycle
from typing import Any, TypeVar, cast

import numpy as np

from ..collectors.bots.controllers import Controller, bearing_of, bot, idle
from ..collectors.bots.moves import Move, draw_move, perform
from ..episodes.errors import WanToFightError
from ..episodes.game import Game, Telemetry
from ..episodes.keys import PLAYERS, Key, Keys, chord
from ..models.bundle import Bundle
from ..policy.sampler import Sampler
from .moves import THROW, mirrored
from .opponent import Opponent
from .rounds import Rounds

Answer = TypeVar("Answer")


@dataclass
class Side:
    """One player's side of the round in a slot, from which a scripted bot reads what it would read of a game.

    A controller is a generator, and cannot be copied. So what it learns of the round is logged, and a new one that is
    given the same `answers` comes to the same state.
    """

    rounds: Rounds
    slot: int
    player: int
    seed: int
    answers: list[Any] = field(default_factory=list)
    _asked: int = 0

    def __post_init__(self) -> None:
        self.throws, self.overhead = self.rounds.throws, self.rounds.overhead

    def ask(self, question: Callable[[], Answer]) -> Answer:
        if self._asked == len(self.answers):
            self.answers.append(question())
        self._asked += 1
        return cast(Answer, self.answers[self._asked - 1])

    @property
    def telemetry(self) -> Telemetry:
        return self.ask(lambda: self.rounds.telemetry(self.slot))


Player = Callable[[Side], Controller]
NAMES = ("idle", "keyboard", "bot", "wary_bot", "darting_bot", "trained")
_TRACES_AT_ONCE, _STEP_IN = 32, (3, 8)
_UP_CLOSE: Mapping[Move, float] = {"walk": 3, "leap": 1, "attack": 2, "crouch_attack": 1}
_STRIKES: Mapping[Move, float] = {"attack": 2, "crouch_attack": 1}


def named(name: str, bundle: Bundle | None) -> Player:
    if name not in NAMES:
        raise WanToFightError(f"Unknown opponent {name!r}. Give a function, or choose from: {', '.join(NAMES)}.")
    scripted: dict[str, Player] = {
        "idle": lambda *_: idle(),
        "bot": scripted_bot,
        "wary_bot": wary_bot,
        "darting_bot": darting_bot,
    }
    if name in scripted:
        return scripted[name]
    if bundle is None:
        raise WanToFightError(f"The opponent {name!r} comes with an engine. Name one with `engine=`.")
    if name == "keyboard":
        return keyboard(bundle.policy)
    if (opponent := Opponent.of(bundle)) is None:
        raise WanToFightError(f"The engine {bundle.folder} has no trained opponent. `wantofight equip` trains one.")
    return trained(opponent)


def keyboard(policy: Sampler) -> Player:
    """Many traces cost little more than one, so rounds whose seeds are close draw theirs together."""

    @lru_cache(maxsize=2 * PLAYERS)
    def block(number: int) -> tuple[Iterator[Keys], list[Keys]]:
        return policy.stream(_TRACES_AT_ONCE, number), []

    def play(side: Side) -> Controller:
        stream, rows = block(side.seed // _TRACES_AT_ONCE * PLAYERS + side.player)
        for index in count():
            if index == len(rows):
                rows.append(next(stream))
            yield rows[index][side.seed % _TRACES_AT_ONCE]

    return play


def scripted_bot(side: Side) -> Controller:
    return bot(cast(Game, side), side.player, np.random.default_rng([side.seed, side.player]))


def wary_bot(side: Side) -> Controller:
    """It never walks in. It guards while a projectile flies, throws from afar, and up close backs off or strikes.

    The collection's bot walks into any attack that is held, so beating it does not show that an agent sees.
    """
    game, random = cast(Game, side), np.random.default_rng([side.seed, side.player])
    while True:
        bearing = bearing_of(game, side.player)
        if any(fighter.projectile for fighter in game.telemetry.players):
            yield from [chord(bearing.away)] * 2
        elif bearing.in_reach:
            yield from perform(draw_move(_UP_CLOSE, random), bearing.away, random)
        else:
            yield from THROW if bearing.toward == Key.RIGHT else mirrored(THROW)


def darting_bot(side: Side) -> Controller:
    """It closes in, leaps over a projectile, strikes once it is well in reach, and backs off guarding.

    No opponent trains against it by default, so wins over it are not ones that were learnt by heart.
    """
    game, random = cast(Game, side), np.random.default_rng([side.seed, side.player])
    while True:
        bearing = bearing_of(game, side.player)
        if bearing.in_reach:
            # Only the longest attacks land from the edge of reach.
            yield from [chord(bearing.toward)] * int(random.integers(*_STEP_IN))
            yield from perform(draw_move(_STRIKES, random), bearing.toward, random)
            yield from perform("walk", bearing.away, random)
        elif any(fighter.projectile for fighter in game.telemetry.players):
            yield from perform("air_attack", bearing.toward, random)
        else:
            yield from [chord(bearing.toward) | bearing.line_up] * 2


def fixed(pattern: Keys) -> Player:
    """Repeats the rows [T, 8]."""
    return lambda *_: cycle(pattern)


def trained(opponent: Opponent, blank: bool = False) -> Player:
    """With `blank` it is shown black frames."""
    nothing = np.zeros((*opponent.header.size[::-1], 3), np.uint8)

    def play(side: Side) -> Controller:
        rounds, slot, player = side.rounds, side.slot, side.player
        own, other = (rounds.names[rounds.identities[slot, whose]] for whose in (player, 1 - player))
        seat = opponent.seat(own, other, side.seed * PLAYERS + player)
        while True:
            yield from seat.keys(nothing if blank else rounds.frames[slot], side.ask)

    return play
