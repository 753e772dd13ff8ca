"""A window on Windows, through user32."""

import ctypes as C
from collections.abc import Collection, Iterator, Sequence
from ctypes import wintypes
from typing import Any

from ...episodes.errors import WanToFightError
from .keyboard import CODES
from .window import Bounds, Window, only_match

_GW_HWNDNEXT, _GA_ROOT, _SCAN_CODE_TO_KEY, _NUM_LOCK, _PER_MONITOR_DPI = 2, 2, 1, 0x90, -4
_TOPMOST, _KEEP_SIZE_AND_PLACE = -1, 3
_CONSOLES = ("ConsoleWindowClass", "PseudoConsoleWindow")
# Other keys have the same number on Linux as their scan code on Windows.
_ARROWS = {CODES[name]: key for key, name in enumerate(("left", "up", "right", "down"), start=0x25)}
_KEYPAD = {CODES[f"keypad_{digit}"]: 0x60 + digit for digit in range(10)}
_PROBES = (0.02, 0.25, 0.5, 0.75, 0.98)


def _top_level(user32: Any) -> Iterator[wintypes.HWND]:
    handle = user32.GetTopWindow(None)
    while handle:
        if user32.IsWindowVisible(wintypes.HWND(handle)):
            yield wintypes.HWND(handle)
        handle = user32.GetWindow(wintypes.HWND(handle), _GW_HWNDNEXT)


def _prepared(user32: Any) -> Any:
    for name in ("GetTopWindow", "GetWindow", "GetForegroundWindow", "WindowFromPoint", "GetAncestor"):
        getattr(user32, name).restype = wintypes.HWND
    # Otherwise display scaling gives sizes that are not the screen's pixels.
    user32.SetProcessDpiAwarenessContext(C.c_void_p(_PER_MONITOR_DPI))
    return user32


def _text(read: Any, handle: wintypes.HWND) -> str:
    read(handle, text := C.create_unicode_buffer(512), len(text))
    return text.value


class Win32Window(Window):
    def __init__(self, user32: Any, handle: wintypes.HWND) -> None:
        self._user32, self._handle, self.title = user32, handle, _text(user32.GetWindowTextW, handle)

    @classmethod
    def titled(cls, user32: Any, title: str) -> "Win32Window":
        windows = [cls(user32, handle) for handle in _top_level(_prepared(user32))]
        return windows[only_match(title, [window.title for window in windows])]

    @classmethod
    def of_process(cls, user32: Any, ids: Collection[int]) -> "Win32Window | None":
        owner = wintypes.DWORD()
        for handle in _top_level(_prepared(user32)):
            user32.GetWindowThreadProcessId(handle, C.pointer(owner))
            # RetroArch opens a console too when it logs.
            if owner.value in ids and _text(user32.GetClassNameW, handle) not in _CONSOLES:
                return cls(user32, handle)
        return None

    def bounds(self) -> Bounds | None:
        user32, area, corner = self._user32, wintypes.RECT(), wintypes.POINT()
        if user32.IsIconic(self._handle) or not user32.GetClientRect(self._handle, C.pointer(area)):
            return None
        user32.ClientToScreen(self._handle, C.pointer(corner))
        return Bounds(corner.x, corner.y, area.right, area.bottom)

    def has_focus(self) -> bool:
        return bool(self._user32.GetForegroundWindow() == self._handle.value)

    def take_focus(self) -> None:
        """Windows may refuse the focus to a program in the background, but not the place on top."""
        self._user32.SetWindowPos(self._handle, wintypes.HWND(_TOPMOST), 0, 0, 0, 0, _KEEP_SIZE_AND_PLACE)
        self._user32.SetForegroundWindow(self._handle)

    def is_covered(self) -> bool:
        """By a grid of points, since the list of windows holds invisible ones that cover the whole screen."""
        left, top, width, height = self.bounds() or (0, 0, 0, 0)
        points = (wintypes.POINT(left + int(x * width), top + int(y * height)) for x in _PROBES for y in _PROBES)
        found = (wintypes.HWND(self._user32.WindowFromPoint(point)) for point in points)
        return any(self._user32.GetAncestor(handle, _GA_ROOT) != self._handle.value for handle in found)

    def held(self, codes: Sequence[int]) -> list[bool]:
        user32 = self._user32
        if _KEYPAD.keys() & codes and not user32.GetKeyState(_NUM_LOCK) & 1:
            raise WanToFightError("Turn NumLock on: without it, Windows reports the keypad as player 2's arrows.")
        keys = [(_ARROWS | _KEYPAD).get(code) or user32.MapVirtualKeyW(code, _SCAN_CODE_TO_KEY) for code in codes]
        return [bool(user32.GetAsyncKeyState(key) & 0x8000) for key in keys]

    def close(self) -> None:
        """A handle holds nothing."""
