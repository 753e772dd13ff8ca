"""What a libretro game needs from whatever runs its core: this process, or RetroArch in a window."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import Literal, get_args

from ...episodes.frames import Frames

Button = Literal["B", "Y", "SELECT", "START", "UP", "DOWN", "LEFT", "RIGHT", "A", "X", "L", "R"]
BUTTONS: tuple[Button, ...] = get_args(Button)
"""In the order of their RetroPad ids."""
Pads = Sequence[Collection[Button]]


class Machine(ABC):
    @abstractmethod
    def run(self, pads: Pads) -> None:
        """Emulate one frame with each pad's buttons held."""

    @abstractmethod
    def frame(self) -> Frames:
        """The last picture, as [H, W, 3]."""

    @abstractmethod
    def read(self, offsets: Sequence[int]) -> Sequence[int]:
        """Those bytes of system RAM."""

    @abstractmethod
    def write(self, values: Mapping[int, int]) -> None:
        """Set bytes of system RAM, by offset."""

    @abstractmethod
    def save(self) -> bytes: ...

    @abstractmethod
    def load(self, state: bytes) -> None: ...

    @abstractmethod
    def close(self) -> None: ...
