"""The vgamepad adapter, against a fake that follows vgamepad 0.2.0 on Linux."""

import sys
from enum import IntFlag
from importlib.machinery import ModuleSpec
from itertools import product
from types import SimpleNamespace

import pytest

from wantofight import WanToFightError
from wantofight.collectors.desktop import pads as module
from wantofight.collectors.libretro.machine import BUTTONS

# Each button's bit in a report, and the evdev key code or hat direction that the device then sends.
DEVICE = {
    "DPAD_UP": (0x1, "h0up"), "DPAD_DOWN": (0x2, "h0down"),
    "DPAD_LEFT": (0x4, "h0left"), "DPAD_RIGHT": (0x8, "h0right"),
    "START": (0x10, 315), "BACK": (0x20, 314), "LEFT_THUMB": (0x40, 317), "RIGHT_THUMB": (0x80, 318),
    "LEFT_SHOULDER": (0x100, 310), "RIGHT_SHOULDER": (0x200, 311), "GUIDE": (0x400, 316),
    "A": (0x1000, 304), "B": (0x2000, 305), "X": (0x4000, 307), "Y": (0x8000, 308),
}  # fmt: skip
CODES = sorted(code for _, code in DEVICE.values() if isinstance(code, int))


@pytest.fixture
def plugged_in(tmp_path, monkeypatch):
    """The machine's pads in order, of which the first is someone's own. Each is what it last sent."""
    devices = [set()]

    class VX360Gamepad:
        def __init__(self):
            self.sent, self.report = set(), 0
            devices.append(self.sent)

        def reset(self):
            self.report = 0

        def press_button(self, button):
            self.report |= button

        def update(self):
            self.sent.clear()
            self.sent |= {
                str(CODES.index(own)) if own in CODES else own for bit, own in DEVICE.values() if bit & self.report
            }

    buttons = IntFlag("XUSB_BUTTON", {f"XUSB_GAMEPAD_{name}": bit for name, (bit, _) in DEVICE.items()})
    library = SimpleNamespace(VX360Gamepad=VX360Gamepad, XUSB_BUTTON=buttons, __spec__=ModuleSpec("vgamepad", None))
    for name in ("uinput", "js0"):
        (tmp_path / name).touch()
    monkeypatch.setitem(sys.modules, "vgamepad", library)
    monkeypatch.setattr(module, "UINPUT", tmp_path / "uinput")
    monkeypatch.setattr(module, "INPUT_DEVICES", tmp_path)
    return devices


def test_each_button_reaches_its_own_player_and_is_released(plugged_in):
    pads = module.open_pads("auto", None)

    def read(player):
        sent = plugged_in[pads.settings[f"input_player{player + 1}_joypad_index"]]
        return {own for own in BUTTONS if pads.settings[f"input_player{player + 1}_{own.lower()}_btn"] in sent}

    for player, button in product(range(2), BUTTONS):
        held = [{button}, set()][:: 1 - 2 * player]
        pads.hold(held)
        assert [read(0), read(1)] == held


def test_without_uinput_keys_are_used_unless_gamepads_were_asked_for(plugged_in, tmp_path, display):
    (tmp_path / "uinput").unlink()
    assert isinstance(module.open_pads("auto", display), module.KeyPads)
    with pytest.raises(WanToFightError, match="pads: xtest"):
        module.open_pads("vgamepad", display)
