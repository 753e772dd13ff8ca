"""Keys that are sent through XTEST in place of gamepads, for an X11 desktop with no right to make devices."""

from collections.abc import Collection
from string import ascii_lowercase

from Xlib import X
from Xlib.ext import xtest

from ..libretro.machine import Pads
from .pads import HOTKEYS, PLACES, Hotkey, VirtualPads, button_setting
from .x11 import connect


class KeyPads(VirtualPads):
    """Each button and hotkey is a letter."""

    need_focus = True

    def __init__(self) -> None:
        names = [*(button_setting(*place) for place in PLACES), *(f"input_{hotkey}" for hotkey in HOTKEYS)]
        letters = dict(zip(names, ascii_lowercase, strict=True))
        self._display, self._down = connect(), list[int]()
        self._codes = {name: self._display.keysym_to_keycode(ord(letter)) for name, letter in letters.items()}
        self.settings = dict(letters)

    def hold(self, pads: Pads, hotkeys: Collection[Hotkey] = ()) -> None:
        names = [button_setting(player, button) for player, buttons in enumerate(pads) for button in buttons]
        # Keys arrive one by one, and the frame starts with the last.
        names += [f"input_{hotkey}" for hotkey in reversed(HOTKEYS) if hotkey in hotkeys]
        down = [self._codes[name] for name in names]
        for event, codes, unchanged in ((X.KeyRelease, self._down, down), (X.KeyPress, down, self._down)):
            for code in codes:
                if code not in unchanged:
                    xtest.fake_input(self._display, event, code)
        self._down = down
        self._display.sync()

    def close(self) -> None:
        super().close()
        self._display.close()
