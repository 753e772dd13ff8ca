"""Two pads that RetroArch reads: virtual gamepads (paper, 3.1), or keys sent through XTEST."""

import os
from abc import ABC, abstractmethod
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from string import ascii_lowercase

from Xlib import X
from Xlib.display import Display
from Xlib.ext import xtest

from ...episodes.errors import WanToFightError
from ...episodes.keys import PLAYERS
from ..libretro.machine import BUTTONS, Button, Pads

UINPUT, INPUT_DEVICES = Path("/dev/uinput"), Path("/dev/input")
# For each RetroPad button: vgamepad's name, and the number that RetroArch's udev driver gives it, in order of code.
_XBOX: dict[Button, tuple[str, str]] = {
    "B": ("A", "0"), "A": ("B", "1"), "Y": ("X", "2"), "X": ("Y", "3"),
    "L": ("LEFT_SHOULDER", "4"), "R": ("RIGHT_SHOULDER", "5"), "SELECT": ("BACK", "6"), "START": ("START", "7"),
    "UP": ("DPAD_UP", "h0up"), "DOWN": ("DPAD_DOWN", "h0down"),
    "LEFT": ("DPAD_LEFT", "h0left"), "RIGHT": ("DPAD_RIGHT", "h0right"),
}  # fmt: skip
_PLACES = [(player, button) for player in range(PLAYERS) for button in BUTTONS]


def _setting(player: int, button: Button) -> str:
    return f"input_player{player + 1}_{button.lower()}"


def _can_have_gamepads() -> bool:
    return os.access(UINPUT, os.W_OK) and find_spec("vgamepad") is not None


class VirtualPads(ABC):
    settings: dict[str, object]
    """What RetroArch must be told in order to read these pads."""

    @abstractmethod
    def hold(self, pads: Pads) -> None: ...


class Gamepads(VirtualPads):
    def __init__(self) -> None:
        if not _can_have_gamepads():
            raise WanToFightError(
                f"Virtual gamepads need `pip install '.[gamepads]'` and the right to write {UINPUT}. "
                "Or write `pads: xtest` in the game file."
            )
        # RetroArch numbers pads as it finds them, so those that are plugged in come first.
        first, self._library = len(list(INPUT_DEVICES.glob("js*"))), import_module("vgamepad")
        self._pads = [self._library.VX360Gamepad() for _ in range(PLAYERS)]
        self.settings = {"input_joypad_driver": "udev"}
        self.settings |= {f"input_player{player + 1}_joypad_index": first + player for player in range(PLAYERS)}
        for player, button in _PLACES:
            self.settings |= {_setting(player, button): "nul", f"{_setting(player, button)}_btn": _XBOX[button][1]}

    def hold(self, pads: Pads) -> None:
        for pad, buttons in zip(self._pads, pads, strict=True):
            pad.reset()
            for button in buttons:
                pad.press_button(self._library.XUSB_BUTTON[f"XUSB_GAMEPAD_{_XBOX[button][0]}"])
            pad.update()


class KeyPads(VirtualPads):
    """Each button is a letter. Keys go to the window that has the focus, so the caller checks that first."""

    def __init__(self, display: Display) -> None:
        letters = dict(zip(_PLACES, ascii_lowercase, strict=False))
        self._display, self._down = display, set[int]()
        self._codes = {place: display.keysym_to_keycode(ord(letter)) for place, letter in letters.items()}
        self.settings = {_setting(*place): own for place, own in letters.items()}

    def hold(self, pads: Pads) -> None:
        down = {self._codes[player, button] for player, buttons in enumerate(pads) for button in buttons}
        for code in down ^ self._down:
            xtest.fake_input(self._display, X.KeyPress if code in down else X.KeyRelease, code)
        self._down = down
        self._display.sync()


def open_pads(kind: str, display: Display) -> VirtualPads:
    return Gamepads() if kind == "vgamepad" or (kind == "auto" and _can_have_gamepads()) else KeyPads(display)
