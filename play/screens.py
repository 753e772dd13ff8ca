"""What a match is played on. A screen takes one row of keys a tick and gives one frame for each, in order."""

from abc import ABC, abstractmethod
from collections import deque
from typing import Literal

from ..episodes.frames import Frames
from ..episodes.game import Game
from ..episodes.keys import FPS, Keys

Mode = Literal["rollback", "plain", "real"]


class Screen(ABC):
    mode: Mode

    @property
    def pace(self) -> float:
        """Seconds from one tick to the next."""
        return 1 / FPS

    @abstractmethod
    def advance(self, row: Keys) -> list[Frames]:
        """The next frame, as one picture for each view. It is empty while that frame is not ready."""

    @abstractmethod
    def close(self) -> None: ...


class GameScreen(Screen):
    mode = "real"

    def __init__(self, game: Game) -> None:
        self.game = game

    def advance(self, row: Keys) -> list[Frames]:
        return [self.game.step(row)]

    def close(self) -> None:
        self.game.close()


class Beside(Screen):
    """The real game next to another screen, on the same keys and held back to the same frame."""

    def __init__(self, game: Game, other: Screen) -> None:
        self._game, self._other, self.mode = game, other, other.mode
        self._rows: deque[Keys] = deque()

    @property
    def pace(self) -> float:
        return self._other.pace

    def advance(self, row: Keys) -> list[Frames]:
        self._rows.append(row)
        pictures, self.mode = self._other.advance(row), self._other.mode
        return pictures and [self._game.step(self._rows.popleft()), *pictures]

    def close(self) -> None:
        self._other.close()
        self._game.close()
