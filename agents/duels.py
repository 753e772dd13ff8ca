"""Rounds as one player has them: the other's keys are taken care of, and each round follows from its number."""

from collections.abc import Sequence
from itertools import count
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..collectors.bots.controllers import Controller
from ..episodes.errors import WanToFightError
from ..episodes.game import Start
from ..episodes.keys import PLAYERS, Keys
from .players import Player, Side
from .rounds import Rounds


class SavedRival(NamedTuple):
    seed: int
    kind: str | None = None
    player: int = 0
    answers: tuple[Any, ...] = ()
    rows: int = 0


class _Rival:
    """Where `saved` left it, if that is of the same kind and side. Otherwise it begins anew."""

    def __init__(self, play: Player, rounds: Rounds, slot: int, player: int, saved: SavedRival) -> None:
        self._kind = play.__qualname__
        answers, self._rows = (
            (saved.answers, saved.rows) if (saved.kind, saved.player) == (self._kind, player) else ((), 0)
        )
        self._side = Side(rounds, slot, player, saved.seed, list(answers))
        self._controller = play(self._side)
        for _ in range(self._rows):
            next(self._controller)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Keys:
        self._rows += 1
        return next(self._controller)

    def save(self) -> SavedRival:
        return SavedRival(self._side.seed, self._kind, self._side.player, tuple(self._side.answers), self._rows)


class Duels:
    def __init__(self, rounds: Rounds, rivals: Sequence[Player], player: int | None = None) -> None:
        """Each round draws one of `rivals`, and also which player one is, unless `player` says."""
        if player is not None and player not in range(PLAYERS):
            raise WanToFightError(f"`player` is 0, 1, or None for either; got {player!r}.")
        self.rounds, self._rivals, self._player = rounds, rivals, player
        self.players, self.drawn = np.zeros((2, rounds.count), np.int64)
        self.theirs: dict[int, _Rival] = {}

    def reset(self, slot: int, seed: int, start: Start | None = None) -> None:
        self.rounds.reset(slot, seed, start)
        self.seat(slot, SavedRival(seed))

    def seat(self, slot: int, saved: SavedRival) -> None:
        """Gives the round in `slot` its rival."""
        player, rival = np.random.default_rng([saved.seed, 21]).integers([PLAYERS, len(self._rivals)]).tolist()
        player = self._player if self._player is not None else 1 - saved.player if saved.kind else player
        self.players[slot], self.drawn[slot] = player, rival
        self.theirs[slot] = _Rival(self._rivals[rival], self.rounds, slot, 1 - player, saved)

    def step(self, own: Sequence[Controller]) -> NDArray[np.float32]:
        """One chunk, and its rewards [count]."""
        pairs = [(mine, self.theirs[slot])[:: 1 - 2 * self.players[slot]] for slot, mine in enumerate(own)]
        return self.own_first(self.rounds.step(pairs))[:, 0]

    def own_first(self, values: NDArray[Any]) -> NDArray[Any]:
        """[count, players], in the order of one's own and the rival's."""
        return np.where(self.players[:, None] == 0, values, values[:, ::-1])

    @property
    def ended(self) -> NDArray[np.bool_]:
        return self.rounds.over | self.rounds.cut_short

    @property
    def leads(self) -> NDArray[np.float32]:
        """One's own health less the rival's. A round that ends with a lead is won."""
        own, theirs = self.own_first(self.rounds.health).T
        return np.asarray(own - theirs)


def play_rounds(rounds: Rounds, player: Player, rival: Player, seeds: range) -> NDArray[np.float32]:
    """The lead with which `player` ends each round. Every round is played out, so that short ones are not favoured."""
    duels, waiting, leads = Duels(rounds, [rival]), count(seeds.start, seeds.step), dict[int, float]()
    playing: dict[int, tuple[int, Controller]] = {}
    ended = np.ones(rounds.count, bool)
    while len(leads) < len(seeds):
        for slot in np.flatnonzero(ended).tolist():
            duels.reset(slot, seed := next(waiting))
            playing[slot] = seed, player(Side(rounds, slot, int(duels.players[slot]), seed))
        duels.step([playing[slot][1] for slot in range(rounds.count)])
        ended = duels.ended
        leads |= {seed: duels.leads[slot] for slot, (seed, _) in playing.items() if ended[slot] and seed in seeds}
    return np.array([leads[seed] for seed in seeds], np.float32)
