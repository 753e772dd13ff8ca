"""What a match is played on. A screen takes one row of keys a tick and gives one frame for each, in order."""

from abc import ABC, abstractmethod
from typing import Literal

from ..episodes.frames import Frames
from ..episodes.game import Game
from ..episodes.keys import FPS, Keys

Mode = Literal["rollback", "plain", "real"]


class Screen(ABC):
    mode: Mode
    over = False
    """Whether the last frame ended the match."""
    rate = FPS
    """The game's frames a second."""

    @property
    def pace(self) -> float:
        """Seconds from one tick to the next."""
        return 1 / self.rate

    @abstractmethod
    def advance(self, row: Keys) -> list[Frames]:
        """The next frame, or nothing while it is not ready."""

    @abstractmethod
    def close(self) -> None: ...


class GameScreen(Screen):
    mode = "real"

    def __init__(self, game: Game) -> None:
        self.game, self.rate = game, game.info.rate

    def advance(self, row: Keys) -> list[Frames]:
        return [self.game.step(row)]

    def close(self) -> None:
        self.game.close()
