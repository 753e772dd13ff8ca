"""The interface of a two-player game that is stepped one frame at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .errors import WanToFightError
from .forbidden import Forbidden
from .frames import Frames, Size
from .keys import PLAYERS, Key, Keys
from .stored import Config

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, in pixels of the frames that the game returns."""
Bookmark = Callable[[], object]
"""Brings a game back to the state that it was in."""


@dataclass(frozen=True)
class FighterTelemetry:
    box: Box
    health: float | None
    """From 1, unhurt, to 0, knocked out."""
    action: str | None
    projectile: Box | None = None
    """The one that this fighter has in flight."""

    @property
    def centre(self) -> tuple[float, float]:
        left, top, right, bottom = self.box
        return (left + right) / 2, (top + bottom) / 2


@dataclass(frozen=True)
class Telemetry:
    players: tuple[FighterTelemetry, ...]
    """Empty for a game with no telemetry."""
    round_over: bool
    """True on a round's last frame, where its episode ends."""
    clock: int | None = None
    """The seconds that the round clock shows."""


@dataclass(frozen=True)
class Player:
    name: str
    """The identity: one character in one palette."""
    portrait: Frames
    box: Box | None


@dataclass(frozen=True)
class Start:
    frame: Frames
    state: bytes
    players: tuple[Player, ...]
    past: tuple[Frames, Keys] | None = None
    """The frames [T, H, W, 3] before `frame`, and the keys [T, players, 8] that followed each."""


class GameInfo(Config):
    """What must match for two episodes to show the same game."""

    name: str
    variant: str | None = None
    fps: float
    """The true rate of the returned frames."""
    core_hash: str | None = None
    rom_hash: str | None = None

    @property
    def rate(self) -> int:
        """Frames a second for clocks and videos: the whole number nearest to `fps`."""
        return max(round(self.fps), 1)

    def change_to(self, other: "GameInfo") -> str | None:
        """Which of an emulated game's files is another in `other`."""
        return (
            "core" if self.core_hash != other.core_hash else "ROM or BIOS" if self.rom_hash != other.rom_hash else None
        )


class Game(ABC):
    info: GameInfo
    size: Size
    overhead: bool = False
    """Whether jump and crouch walk up and down a ring that is seen from above."""
    throws: bool = False
    """Whether down, forward and a punch throw a projectile."""
    has_menus: bool = False
    """Whether it can show anything but a fight."""
    keys: tuple[Key, ...] = tuple(Key)
    """Those that the game has a use for."""
    forbidden: Forbidden = Forbidden()
    matchups: int
    """How many pairs of identities, or saved starts, the seeds go round."""

    @property
    def lag(self) -> int:
        """Frames between the one that a row produces and the first that can show its keys."""
        return 0

    @property
    @abstractmethod
    def portraits(self) -> dict[str, Frames]:
        """Every identity's reference image."""

    @property
    @abstractmethod
    def telemetry(self) -> Telemetry:
        """The state shown by the latest frame."""

    @abstractmethod
    def reset(self, seed: int = 0, *, state: bytes | None = None, characters: Sequence[str] | None = None) -> Start:
        """Go to a saved `state`, or to the start that `seed` picks, with `characters` if given."""

    @abstractmethod
    def step(self, keys: ArrayLike) -> Frames:
        """Hold `keys` [players, 8] for one frame and return that frame [H, W, 3]."""

    @abstractmethod
    def save_state(self) -> bytes:
        """A state from which `reset` continues exactly."""

    def bookmark(self) -> Bookmark:
        return partial(self.reset, state=self.save_state())

    def power_cycle(self) -> None:  # noqa: B027 - only emulators have such a past
        """Forget what an emulator's states leave out, such as a fraction of a cycle. Call `reset` next."""

    def close(self) -> None:  # noqa: B027 - only emulators hold anything
        """Release the emulator."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def render(self, state: bytes, keys: Keys) -> Frames:
        """Replay `keys` [T, players, 8] from `state` to frames [T + 1, H, W, 3]."""
        return np.stack([self.reset(state=state).frame, *(self.step(row) for row in keys)])

    def _start(self, frame: Frames, names: Sequence[str]) -> Start:
        boxes = (fighter.box for fighter in self.telemetry.players)
        players = tuple(Player(name, self.portraits[name], next(boxes, None)) for name in names)
        return Start(frame, self.save_state(), players)


def check_identities(names: Sequence[str], known: Sequence[str]) -> None:
    if isinstance(names, str) or len(names) != PLAYERS:
        raise WanToFightError(f"A match needs {PLAYERS} characters; got {names!r}.")
    for name in names:
        if name not in known:
            raise WanToFightError(f"Unknown character {name!r}. Choose from: {', '.join(known)}.")
    if len(set(names)) < len(names):
        raise WanToFightError(f"Both players are {names[0]!r}. Give one of them another character or palette.")
