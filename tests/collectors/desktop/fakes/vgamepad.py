"""As much of vgamepad 0.2.0 as the product uses, written from its source. The driver is a folder.

Each pad that is plugged in has a file there, named by its place, with the buttons that it last sent. The library has
no way to unplug a pad but to let go of it, and on Windows its import fails if there is no driver.
"""

import os
from enum import IntFlag
from itertools import count
from pathlib import Path

_BITS = """DPAD_UP DPAD_DOWN DPAD_LEFT DPAD_RIGHT START BACK LEFT_THUMB RIGHT_THUMB LEFT_SHOULDER RIGHT_SHOULDER GUIDE
UNUSED A B X Y"""
XUSB_BUTTON = IntFlag("XUSB_BUTTON", [f"XUSB_GAMEPAD_{name}" for name in _BITS.split()])
BUS = Path(os.environ["FAKE_VIGEM_BUS"])
if not BUS.is_dir():
    raise RuntimeError("Error: VIGEM_ERROR_BUS_NOT_FOUND")


class VX360Gamepad:
    def __init__(self):
        self._path = next(path for place in count() if not (path := BUS / f"js{place}").exists())
        self._device = self._path.open("wb", buffering=0)
        self.reset()
        self.update()

    def reset(self):
        self._buttons = 0

    def press_button(self, button):
        self._buttons |= button

    def update(self):
        self._device.seek(0)
        self._device.write(self._buttons.to_bytes(2, "little"))

    def __del__(self):
        self._device.close()
        self._path.unlink()
