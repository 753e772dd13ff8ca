"""Two virtual gamepads that RetroArch reads (paper, 3.1), and what keys that stand in for them must also offer."""

import ctypes
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Collection
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, get_args

from ...episodes.errors import WanToFightError
from ...episodes.keys import PLAYERS
from ..libretro.machine import BUTTONS, Button, Pads

Hotkey = Literal["frame_advance", "load_state"]
HOTKEYS: tuple[Hotkey, ...] = get_args(Hotkey)
PLACES = [(player, button) for player in range(PLAYERS) for button in BUTTONS]
UINPUT, INPUT_DEVICES = Path("/dev/uinput"), Path("/dev/input")
# The hotkeys are the clicks of the sticks, which no game file can name.
_XBOX: dict[Button | Hotkey, str] = {
    "B": "A", "A": "B", "Y": "X", "X": "Y", "L": "LEFT_SHOULDER", "R": "RIGHT_SHOULDER",
    "SELECT": "BACK", "START": "START", "load_state": "LEFT_THUMB", "frame_advance": "RIGHT_THUMB",
    "UP": "DPAD_UP", "DOWN": "DPAD_DOWN", "LEFT": "DPAD_LEFT", "RIGHT": "DPAD_RIGHT",
}  # fmt: skip
# Each of RetroArch's drivers numbers the buttons in its own order.
_BUTTON_ORDER = {
    "udev": [
        "A",
        "B",
        "X",
        "Y",
        "LEFT_SHOULDER",
        "RIGHT_SHOULDER",
        "BACK",
        "START",
        "GUIDE",
        "LEFT_THUMB",
        "RIGHT_THUMB",
    ],
    "xinput": ["A", "B", "X", "Y", "LEFT_SHOULDER", "RIGHT_SHOULDER", "START", "BACK", "LEFT_THUMB", "RIGHT_THUMB"],
}
_WINDOWS_JOYSTICKS = 16


def button_setting(player: int, button: Button) -> str:
    return f"input_player{player + 1}_{button.lower()}"


def _bind(driver: str, control: Button | Hotkey) -> str:
    name = _XBOX[control]
    return name.replace("DPAD_", "h0").lower() if name.startswith("DPAD_") else str(_BUTTON_ORDER[driver].index(name))


def can_have_gamepads() -> bool:
    return find_spec("vgamepad") is not None and (sys.platform == "win32" or os.access(UINPUT, os.W_OK))


def _plugged_in() -> int:
    if sys.platform == "win32":
        position, winmm = (ctypes.c_uint * 4)(), ctypes.WinDLL("winmm")
        return sum(winmm.joyGetPos(index, position) == 0 for index in range(_WINDOWS_JOYSTICKS))
    return len(list(INPUT_DEVICES.glob("js*")))


class VirtualPads(ABC):
    settings: dict[str, object]
    """What RetroArch must be told in order to read these pads."""
    need_focus: bool

    @abstractmethod
    def hold(self, pads: Pads, hotkeys: Collection[Hotkey] = ()) -> None:
        """RetroArch sees the buttons no later than the hotkeys."""

    def close(self) -> None:
        self.hold([()] * PLAYERS)


class Gamepads(VirtualPads):
    need_focus = False

    def __init__(self) -> None:
        if not can_have_gamepads():
            raise WanToFightError(
                "Virtual gamepads need `pip install '.[gamepads]'`, which also offers to install the ViGEmBus driver."
                if sys.platform == "win32"
                else f"Virtual gamepads need `pip install '.[gamepads]'` and the right to write {UINPUT}. "
                "Or write `pads: xtest` in the game file."
            )
        # RetroArch numbers pads as it finds them, so those that are plugged in come first.
        first, driver = _plugged_in(), "xinput" if sys.platform == "win32" else "udev"
        try:
            # On Windows the import itself connects to the driver.
            self._library = import_module("vgamepad")
            self._pads = [self._library.VX360Gamepad() for _ in range(PLAYERS)]
        except RuntimeError as error:
            raise WanToFightError(
                f"vgamepad could not plug in a gamepad ({error}). Install the ViGEmBus driver, as vgamepad offers "
                "to when it is installed, and unplug other gamepads."
            ) from None
        self.settings = {"input_joypad_driver": driver}
        self.settings |= {f"input_player{player + 1}_joypad_index": first + player for player in range(PLAYERS)}
        binds = {button_setting(player, button): _bind(driver, button) for player, button in PLACES}
        binds |= {f"input_{hotkey}": _bind(driver, hotkey) for hotkey in HOTKEYS}
        self.settings |= dict.fromkeys(binds, "nul") | {f"{name}_btn": bind for name, bind in binds.items()}

    def hold(self, pads: Pads, hotkeys: Collection[Hotkey] = ()) -> None:
        # RetroArch takes hotkeys from player 1's pad, so that one is sent last.
        held: list[Collection[Button | Hotkey]] = [[*pads[0], *hotkeys], *pads[1:]]
        for pad, controls in reversed(list(zip(self._pads, held, strict=True))):
            pad.reset()
            for control in controls:
                pad.press_button(self._library.XUSB_BUTTON[f"XUSB_GAMEPAD_{_XBOX[control]}"])
            pad.update()

    def close(self) -> None:
        """vgamepad unplugs a pad once nothing refers to it."""
        super().close()
        self._pads.clear()


def open_pads(kind: str) -> VirtualPads:
    if sys.platform == "win32":
        if kind == "xtest":
            raise WanToFightError("`pads: xtest` needs X11. On Windows, write `pads: vgamepad` in the game file.")
        return Gamepads()
    from .key_pads import KeyPads

    return Gamepads() if kind == "vgamepad" or (kind == "auto" and can_have_gamepads()) else KeyPads()
