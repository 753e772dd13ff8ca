"""The virtual gamepads, against a fake of vgamepad and of the way that RetroArch reads them."""

import sys
from importlib import import_module
from itertools import product
from types import SimpleNamespace

import pytest

from wantofight import WanToFightError
from wantofight.collectors.desktop import pads as module
from wantofight.collectors.libretro.machine import BUTTONS


@pytest.fixture
def on_system(monkeypatch, tmp_path, gamepad_bus):
    """With one pad of someone's own plugged in."""

    def pretend(platform):
        (gamepad_bus / "js0").write_bytes(b"\xff\xff")
        (tmp_path / "uinput").touch()
        winmm = SimpleNamespace(joyGetPos=lambda place, _: 0 if (gamepad_bus / f"js{place}").exists() else 167)
        monkeypatch.setattr(module, "sys", SimpleNamespace(platform=platform))
        monkeypatch.setattr(module.ctypes, "WinDLL", lambda name: winmm, raising=False)
        monkeypatch.setattr(module, "UINPUT", tmp_path / "uinput")
        monkeypatch.setattr(module, "INPUT_DEVICES", gamepad_bus)

    return pretend


@pytest.mark.parametrize("platform", ["linux", "win32"])
def test_each_button_and_hotkey_reaches_its_own_player_and_is_released(on_system, gamepad_bus, platform):
    on_system(platform)
    pads, held = module.Gamepads(), import_module("retroarch_pads").held
    for player, button, hotkey in product(range(2), BUTTONS, module.HOTKEYS):
        pads.hold([{button}, set()][:: 1 - 2 * player], [hotkey])
        first, second = [{button.lower()}, set()][:: 1 - 2 * player]
        assert [held(pads.settings, gamepad_bus, each) for each in range(2)] == [first | {hotkey}, second]
    pads.close()
    assert [path.name for path in gamepad_bus.iterdir()] == ["js0"]


def test_windows_says_what_to_install_and_has_no_xtest(on_system, gamepad_bus, monkeypatch):
    on_system("win32")
    with pytest.raises(WanToFightError, match="write `pads: vgamepad`"):
        module.open_pads("xtest")
    monkeypatch.setenv("FAKE_VIGEM_BUS", str(gamepad_bus / "absent"))
    with pytest.raises(WanToFightError, match=r"BUS_NOT_FOUND.*Install the ViGEmBus driver"):
        module.open_pads("auto")
    monkeypatch.setitem(sys.modules, "vgamepad", None)
    with pytest.raises(WanToFightError, match=r"pip install '\.\[gamepads\]'"):
        module.open_pads("auto")
