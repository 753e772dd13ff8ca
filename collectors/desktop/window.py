"""A window on the desktop, and a camera that grabs it and stops when it can no longer be trusted."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import mss
import numpy as np

from ...episodes.errors import WanToFightError
from ...episodes.frames import Frames
from ...episodes.keys import FPS

FROZEN_GRABS = 5 * FPS


class Bounds(NamedTuple):
    """Of a window's picture, in the screen's real pixels."""

    left: int
    top: int
    width: int
    height: int

    def overlaps(self, other: "Bounds") -> bool:
        across = self.left < other.left + other.width and other.left < self.left + self.width
        return across and self.top < other.top + other.height and other.top < self.top + self.height


class Window(ABC):
    title = ""
    """Set where it was found by its title."""

    @abstractmethod
    def bounds(self) -> Bounds | None:
        """None once it is closed or hidden."""

    @abstractmethod
    def has_focus(self) -> bool: ...

    @abstractmethod
    def take_focus(self) -> None: ...

    @abstractmethod
    def is_covered(self) -> bool: ...

    @abstractmethod
    def held(self, codes: Sequence[int]) -> list[bool]:
        """Whether each of these keys is down. A code is a key's place on the keyboard, as Linux numbers them."""

    @abstractmethod
    def close(self) -> None:
        """Let go of the window. It stays open."""


def only_match(title: str, titles: Sequence[str]) -> int:
    """The index of the one title that equals `title`, or else of the one that holds it."""
    found = [index for index, whole in enumerate(titles) if title.casefold() in whole.casefold()]
    found = [index for index in found if titles[index] == title] or found
    if len(found) != 1:
        raise WanToFightError(
            f"{len(found)} windows have {title!r} in their title, and one must. They are: {[titles[i] for i in found]}."
            if found
            else f"No window has {title!r} in its title. Start the emulator first."
        )
    return found[0]


class Camera:
    def __init__(self, window: Window) -> None:
        self._window, self._screen = window, mss.MSS()
        self._bounds = window.bounds()
        self._last: Frames | None = None
        self._unchanged = 0

    def grab(self, keys_held: bool) -> Frames:
        """[H, W, 3]. A picture that stays the same while keys are held is a frozen one."""
        bounds, screen = self._window.bounds(), Bounds(*(self._screen.monitors[0][name] for name in Bounds._fields))
        if bounds is None:
            raise WanToFightError("The emulator's window was closed or hidden.")
        if bounds != self._bounds:
            raise WanToFightError(f"The emulator's window was moved or resized, from {self._bounds} to {bounds}.")
        right, bottom = screen.left + screen.width - bounds.width, screen.top + screen.height - bounds.height
        if not (screen.left <= bounds.left <= right and screen.top <= bounds.top <= bottom):
            raise WanToFightError(f"Part of the emulator's window is off the screen: it has {bounds}.")
        frame = np.asarray(cv2.cvtColor(np.asarray(self._screen.grab(bounds._asdict())), cv2.COLOR_BGRA2RGB), np.uint8)
        if self._window.is_covered():
            raise WanToFightError("The emulator's window is covered by another. Keep it on top.")
        same = self._last is not None and np.array_equal(frame, self._last)
        self._last, self._unchanged = frame, self._unchanged + keys_held if same else 0
        if self._unchanged >= FROZEN_GRABS:
            raise WanToFightError(f"The emulator's window is frozen: keys changed nothing for {FROZEN_GRABS} frames.")
        return frame

    def close(self) -> None:
        self._screen.close()
