"""Steps RetroArch by its frame-advance hotkey on the virtual pad.

RetroArch answers with nothing but its picture. So the same core runs in this process too: it says which picture
to wait for, and gives the RAM and the saved states.
"""

import time
from collections import deque
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt

from ...episodes.errors import WanToFightError
from ...episodes.frames import Frames, Size
from ..libretro.console import Console
from ..libretro.machine import Machine, Pads
from .pads import Hotkey
from .retroarch import LOADED, RetroArch, poll

_PRESS_SECONDS = 0.02
"""While paused, RetroArch looks at the pads every 10 ms, or at each tick of Windows' clock."""
_SHOW_SECONDS = 0.25
_SLOWNESS = (1, 2, 2, 4, 4, 8, 8)
"""By how much each try at a picture stretches those times."""
_REPLAYED_FRAMES = 16
"""A try after the first goes back this far, which is more than a game's lag. From a later state, the picture would
show keys that only the core in this process had seen, and a dead pad would pass."""


class _Step(NamedTuple):
    """One emulator frame."""

    state: bytes
    """From before it."""
    needs_state: bool
    """Whether the frames before it do not lead to that state."""
    pads: Pads
    picture: Frames


class _Unconfirmed(WanToFightError):
    """The window did not show the picture that was due."""


class Stepper(Machine):
    def __init__(self, console: Console, size: Size) -> None:
        self._retroarch, self._core = RetroArch(console, size), console.core
        self._shown, self._waiting = deque[_Step](maxlen=_REPLAYED_FRAMES), list[_Step]()
        self._needs_state, self._slowness = True, 1
        self._load_runs_a_frame = False
        """Some releases of RetroArch run one, to show the state. Tries that fail find that out."""

    def run(self, pads: Pads) -> None:
        state = self._core.save()
        self._core.run(pads)
        self._waiting.append(_Step(state, self._needs_state, pads, self._core.frame()))
        self._needs_state = False

    def frame(self) -> Frames:
        """As it was grabbed from the window, once RetroArch has played the frames that lead to it."""
        tries = Retrying(
            retry=retry_if_exception_type(_Unconfirmed), stop=stop_after_attempt(len(_SLOWNESS)), reraise=True
        )
        for attempt in tries:
            with attempt:
                number = attempt.retry_state.attempt_number
                self._slowness = _SLOWNESS[number - 1]
                self._load_runs_a_frame ^= number > 2
                steps = self._waiting if number == 1 else [*self._shown, *self._waiting]
                for index, step in enumerate(steps):
                    picture = self._play(step, step.needs_state or (number > 1 and not index), step is steps[-1])
        self._shown.extend(self._waiting)
        self._waiting = []
        return picture

    def read(self, offsets: Sequence[int]) -> Sequence[int]:
        return self._core.read(offsets)

    def write(self, values: Mapping[int, int]) -> None:
        """RetroArch's RAM can be changed only by loading a state."""
        self._needs_state |= list(self._core.read(list(values))) != list(values.values())
        self._core.write(values)

    def save(self) -> bytes:
        return self._core.save()

    def load(self, state: bytes) -> None:
        self._core.load(state)
        self._shown.clear()
        self._needs_state, self._waiting = True, []

    def close(self) -> None:
        self._retroarch.close()

    def _play(self, step: _Step, loads: bool, is_last: bool) -> Frames:
        if loads:
            self._load(step)
        if not (loads and self._load_runs_a_frame):
            # A picture that is there already cannot say that the press was seen. The next one that differs does.
            is_new = not loads and not np.array_equal(self._retroarch.grab(), step.picture)
            self._press(step, "frame_advance", until_shown=is_new)
        # A core's first picture after a load can hold parts of the one before.
        return step.picture if loads and not is_last else self._confirmed(step.picture)

    def _load(self, step: _Step) -> None:
        """While paused, RetroArch sees the hotkey to load only with a frame, and must have seen it released on one."""
        self._press(step, "frame_advance")
        self._retroarch.process.has_logged(LOADED)
        self._retroarch.state_file.write_bytes(step.state)
        self._press(step, "frame_advance", "load_state")
        poll(lambda: self._retroarch.process.has_logged(LOADED) or None, _SHOW_SECONDS * self._slowness)

    def _press(self, step: _Step, *hotkeys: Hotkey, until_shown: bool = False) -> None:
        self._retroarch.hold(step.pads, hotkeys)
        try:
            if until_shown:
                self._confirmed(step.picture)
            else:
                time.sleep(_PRESS_SECONDS * self._slowness)
        finally:
            self._retroarch.hold(step.pads)
            time.sleep(_PRESS_SECONDS * self._slowness)

    def _confirmed(self, due: Frames) -> Frames:
        def shown() -> Frames | None:
            return picture if np.array_equal(picture := self._retroarch.grab(), due) else None

        if (picture := poll(shown, _SHOW_SECONDS * self._slowness)) is None:
            share = (self._retroarch.grab() != due).any(axis=-1).mean()
            raise _Unconfirmed(
                f"Frame lock is lost: after {len(_SLOWNESS)} tries, {share:.1%} of RetroArch's picture differs from "
                "that of the same core in this process. See that it is not frozen, unplug other gamepads, and turn off "
                "HDR and anything that draws over games. `backend: libretro` gives the same frames with no window."
            )
        return picture
