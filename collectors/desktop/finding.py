"""Finds a window on this system's desktop. Each system's module is imported late, since the other lacks its library."""

import ctypes
import sys
from collections.abc import Collection

from .window import Window


def window_titled(title: str) -> Window:
    if sys.platform == "win32":
        from .win32 import Win32Window

        return Win32Window.titled(ctypes.WinDLL("user32"), title)
    from .x11 import X11Window

    return X11Window.titled(title)


def window_of(process_ids: Collection[int]) -> Window | None:
    if sys.platform == "win32":
        from .win32 import Win32Window

        return Win32Window.of_process(ctypes.WinDLL("user32"), process_ids)
    from .x11 import X11Window

    return X11Window.of_process(process_ids)
