"""Finds the first frame that a key press visibly changed, by drawing the match again without that press."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain, islice

import numpy as np

from ..episodes.frames import Frames
from ..episodes.game import Game
from ..episodes.keys import CHUNK_FRAMES, Keys
from ..models.engine import Match
from .rollback import NeuralScreen

_HORIZON_SECONDS = 0.5
"""A press that has changed nothing after this long was ignored, as in the middle of another move."""
# Any key changes all of a network's output a little, so a change must be one that a person can see.
_LEVELS, _SHARE_OF_PIXELS = 32, 0.002


class Redraw(ABC):
    """Moves forward through a match whose true keys are `rows` [T, players, 8]."""

    def __init__(self, rows: Keys, rate: int) -> None:
        self.rows, self._reached = rows, 0
        self.horizon = math.ceil(_HORIZON_SECONDS * rate)

    @abstractmethod
    def frames(self, first: int, rows: Keys) -> Iterator[Frames]:
        """What would have been shown from row `first` on, had the match's keys been `rows` from there."""

    def first_change(self, shown: Sequence[Frames], row: int, player: int, key: int) -> int | None:
        """The index in `shown` for a press that began on `row`. Ask in order of row."""
        without = self.rows[row : row + self.horizon + CHUNK_FRAMES].copy()
        without[:, player, key] &= ~np.logical_and.accumulate(without[:, player, key])
        for index, frame in enumerate(islice(self.frames(row, without), self.horizon), start=row):
            if (np.abs(frame.astype(int) - shown[index]).max(axis=-1) > _LEVELS).mean() >= _SHARE_OF_PIXELS:
                return index
        return None


class GameRedraw(Redraw):
    def __init__(self, rows: Keys, game: Game) -> None:
        super().__init__(rows, game.info.rate)
        self._game, self._state = game, game.save_state()

    def frames(self, first: int, rows: Keys) -> Iterator[Frames]:
        self._game.render(self._state, self.rows[self._reached : first])
        self._state, self._reached = self._game.save_state(), first
        return map(self._game.step, rows)


class EngineRedraw(Redraw):
    def __init__(self, rows: Keys, match: Match, rollback: bool, rate: int) -> None:
        super().__init__(rows, rate)
        self._match, self._state, self._rollback = match, match.snapshot(), rollback

    def frames(self, first: int, rows: Keys) -> Iterator[Frames]:
        self._match.restore(self._state)
        while self._reached + CHUNK_FRAMES <= first:
            self._match.step(self.rows[self._reached : self._reached + CHUNK_FRAMES])
            self._reached += CHUNK_FRAMES
        self._state = self._match.snapshot()
        return islice(
            self._shown(np.concatenate([self.rows[self._reached : first], rows])), first - self._reached, None
        )

    def _shown(self, rows: Keys) -> Iterator[Frames]:
        if self._rollback:
            with closing(NeuralScreen(self._match, "rollback", 0)) as screen:
                yield from chain.from_iterable(map(screen.advance, rows))
        else:
            for end in range(CHUNK_FRAMES, len(rows) + 1, CHUNK_FRAMES):
                yield from self._match.step(rows[end - CHUNK_FRAMES : end])
