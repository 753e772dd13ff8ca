"""A window on Windows, through user32."""

import ctypes as C
from collections.abc import Iterator, Sequence
from ctypes import wintypes
from typing import Any

from ...episodes.errors import WanToFightError
from .window import Bounds, Window, only_match

_GW_HWNDNEXT, _GA_ROOT, _SCAN_CODE_TO_KEY, _NUM_LOCK, _PER_MONITOR_DPI = 2, 2, 1, 0x90, -4
# Other keys have the same number on Linux as their scan code on Windows.
_ARROWS = {103: 0x26, 105: 0x25, 108: 0x28, 106: 0x27}
_KEYPAD = {71: 0x67, 72: 0x68, 75: 0x64, 76: 0x65}
_PROBES = (0.02, 0.25, 0.5, 0.75, 0.98)


def _top_level(user32: Any) -> Iterator[wintypes.HWND]:
    handle = user32.GetTopWindow(None)
    while handle:
        if user32.IsWindowVisible(wintypes.HWND(handle)):
            yield wintypes.HWND(handle)
        handle = user32.GetWindow(wintypes.HWND(handle), _GW_HWNDNEXT)


class Win32Window(Window):
    def __init__(self, user32: Any, title: str) -> None:
        for name in ("GetTopWindow", "GetWindow", "GetForegroundWindow", "WindowFromPoint", "GetAncestor"):
            getattr(user32, name).restype = wintypes.HWND
        # Otherwise display scaling gives sizes that are not the screen's pixels.
        user32.SetProcessDpiAwarenessContext(C.c_void_p(_PER_MONITOR_DPI))
        handles, titles, text = list(_top_level(user32)), [], C.create_unicode_buffer(512)
        for handle in handles:
            user32.GetWindowTextW(handle, text, len(text))
            titles.append(text.value)
        index = only_match(title, titles)
        self._user32, self._handle, self.title = user32, handles[index], titles[index]

    def bounds(self) -> Bounds | None:
        user32, area, corner = self._user32, wintypes.RECT(), wintypes.POINT()
        if user32.IsIconic(self._handle) or not user32.GetClientRect(self._handle, C.pointer(area)):
            return None
        user32.ClientToScreen(self._handle, C.pointer(corner))
        return Bounds(corner.x, corner.y, area.right, area.bottom)

    def has_focus(self) -> bool:
        return bool(self._user32.GetForegroundWindow() == self._handle.value)

    def is_covered(self) -> bool:
        """By a grid of points, since the list of windows holds invisible ones that cover the whole screen."""
        left, top, width, height = self.bounds() or (0, 0, 0, 0)
        points = (wintypes.POINT(left + int(x * width), top + int(y * height)) for x in _PROBES for y in _PROBES)
        owners = (
            self._user32.GetAncestor(wintypes.HWND(self._user32.WindowFromPoint(own)), _GA_ROOT) for own in points
        )
        return any(owner != self._handle.value for owner in owners)

    def held(self, codes: Sequence[int]) -> list[bool]:
        user32 = self._user32
        if _KEYPAD.keys() & codes and not user32.GetKeyState(_NUM_LOCK) & 1:
            raise WanToFightError("Turn NumLock on: without it, Windows reports the keypad as player 2's arrows.")
        keys = [(_ARROWS | _KEYPAD).get(code) or user32.MapVirtualKeyW(code, _SCAN_CODE_TO_KEY) for code in codes]
        return [bool(user32.GetAsyncKeyState(key) & 0x8000) for key in keys]

    def close(self) -> None:
        """A handle holds nothing."""
