"""The Windows adapter, against a fake user32 on a screen scaled to 150%."""

from types import SimpleNamespace

import pytest

from wantofight import WanToFightError
from wantofight.collectors.desktop.keyboard import PRESETS
from wantofight.collectors.desktop.win32 import Win32Window

KEYPAD = PRESETS["keypad"].codes()


@pytest.fixture
def desktop():
    desktop = SimpleNamespace(scale=1.5, focus=2, above=None, down=set(), num_lock=1)
    titles, letters = {1: "Mail", 2: "FinalBurn Neo"}, dict(zip(KEYPAD, b"WASDUIJK", strict=False))

    def fill(pointer, **fields):
        for name, value in fields.items():
            setattr(pointer.contents, name, round(value / desktop.scale))
        return 1

    desktop.user32 = SimpleNamespace(
        SetProcessDpiAwarenessContext=lambda context: setattr(desktop, "scale", 1),
        GetTopWindow=lambda parent: 1,
        GetWindow=lambda handle, relation: 2 if handle.value == 1 else None,
        IsWindowVisible=lambda handle: 1,
        IsIconic=lambda handle: 0,
        GetWindowTextW=lambda handle, text, size: setattr(text, "value", titles[handle.value]),
        GetClientRect=lambda handle, area: fill(area, right=912, bottom=672),
        ClientToScreen=lambda handle, point: fill(point, x=300, y=150),
        GetForegroundWindow=lambda: desktop.focus,
        WindowFromPoint=lambda point: 1 if desktop.above and point.x > desktop.above else 2,
        GetAncestor=lambda handle, relation: handle.value,
        GetKeyState=lambda key: desktop.num_lock,
        MapVirtualKeyW=lambda code, kind: letters[code],
        GetAsyncKeyState=lambda key: -32768 if key in desktop.down else 1,
    )
    return desktop


def test_bounds_are_real_pixels_and_focus_and_cover_are_seen(desktop):
    window = Win32Window.titled(desktop.user32, "finalburn")
    assert (window.bounds(), window.has_focus(), window.is_covered()) == ((300, 150, 912, 672), True, False)
    desktop.focus, desktop.above = 1, 1100
    assert (window.has_focus(), window.is_covered()) == (False, True)


def test_the_keypad_is_told_from_the_arrows_or_refused(desktop):
    window, desktop.down = Win32Window.titled(desktop.user32, "finalburn"), {ord("A"), 0x26, 0x64}
    assert [index for index, held in enumerate(window.held(KEYPAD)) if held] == [1, 8, 14]
    desktop.num_lock = 0
    with pytest.raises(WanToFightError, match="Turn NumLock on"):
        window.held(KEYPAD)
