"""RetroArch as a Machine: paused, stepped a frame at a time, and grabbed from the screen."""

import struct
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from ...episodes.errors import WanToFightError
from ...episodes.frames import Frames, Size, size_of
from ...episodes.keys import PLAYERS
from ..libretro.console import Console
from ..libretro.machine import Machine, Pads
from .pads import open_pads
from .remote import PATIENCE_SECONDS, Remote, write_settings
from .window import Camera
from .x11 import X11Window, connect

# RetroArch gives no sign that a frame is on screen. After this many answers, one after another, it is.
_BARRIER = 3
_STATE_MAGIC, _BLOCK = b"RASTATE", struct.Struct("<4sI")
_OFF = """audio_enable config_save_on_exit history_list_enable input_autodetect_enable menu_enable_widgets
network_cmd_enable pause_nonactive savestate_file_compression sort_savestates_enable suspend_screensaver_enable
video_crop_overscan video_font_enable video_fullscreen video_shader_enable video_smooth video_threaded video_vsync
video_window_show_decorations"""
Found = TypeVar("Found")


def _settings(folder: Path, console: Console, size: Size) -> dict[str, object]:
    folders = "libretro_info_path savestate_directory savefile_directory playlist_directory rgui_config_directory"
    return {
        **dict.fromkeys(_OFF.split(), "false"),
        **dict.fromkeys(folders.split(), folder),
        "stdin_cmd_enable": "true",
        "video_driver": "gl",
        "input_driver": "x",
        # Hotkeys then need this key too, so that a pad's letter is never one.
        "input_enable_hotkey": "scroll_lock",
        "libretro_directory": console.library.parent,
        "system_directory": console.system,
        "global_core_options": "true",
        "core_options_path": write_settings(folder / "options.cfg", console.spec.options),
        # One pixel of the window for each of the core's.
        "aspect_ratio_index": 23,
        "custom_viewport_width": size[0],
        "custom_viewport_height": size[1],
        "video_scale": 1,
    }


class RetroArch(Machine):
    def __init__(self, console: Console, size: Size) -> None:
        self._size, self._keys_held = size, False
        with ExitStack() as stack:
            folder = Path(stack.enter_context(TemporaryDirectory(prefix="wantofight-")))
            self._state_file = folder / f"{console.rom.stem}.state"
            # RetroArch refuses the states of a core that has no such file.
            write_settings(folder / f"{console.library.stem}.info", {"savestate": "true"})
            display = stack.enter_context(closing(connect()))
            self._pads = open_pads(console.spec.pads, display)
            stack.callback(self._pads.hold, [()] * PLAYERS)
            settings = write_settings(folder / "retroarch.cfg", _settings(folder, console, size) | self._pads.settings)
            self._remote = stack.enter_context(closing(Remote(settings, console.library, console.rom)))
            self._window = self._await(lambda: X11Window.of_process(display, self._remote.process.pid), "open a window")
            self._window.take_focus()
            self._remote.send("PAUSE_TOGGLE")
            self._await(lambda: self._remote.status() == "PAUSED", "pause")
            self._camera = stack.enter_context(closing(Camera(self._window)))
            self._held = stack.pop_all()

    def run(self, pads: Pads) -> None:
        if not self._window.has_focus():
            self.frame()
            raise WanToFightError("The emulator's window lost the focus. Leave the desktop alone during collection.")
        self._pads.hold(pads)
        self._keys_held = any(pads)
        self._advance()

    def frame(self) -> Frames:
        frame = self._camera.grab(self._keys_held)
        if size_of(frame) != self._size:
            raise WanToFightError(
                f"RetroArch's window is {size_of(frame)} and not {self._size}. Turn display scaling and tiling off, "
                "or put `xvfb-run` before the command."
            )
        return frame

    def read(self, offsets: Sequence[int]) -> list[int]:
        self._remote.send(*(f"READ_CORE_RAM {offset:x} 1" for offset in offsets))
        values = [int(self._remote.reply("READ_CORE_RAM")[1], 16) for _ in offsets]
        if min(values, default=0) < 0:
            raise WanToFightError("RetroArch cannot read this core's RAM. Write `backend: libretro` in the game file.")
        return values

    def write(self, values: Mapping[int, int]) -> None:
        self._remote.send(*(f"WRITE_CORE_RAM {offset:x} {value:02x}" for offset, value in values.items()))

    def save(self) -> bytes:
        self._state_file.unlink(missing_ok=True)
        self._advance("SAVE_STATE")
        state = self._await(lambda: _core_state(self._state_file), "save its state")
        self.load(state)
        return state

    def load(self, state: bytes) -> None:
        self._state_file.write_bytes(state)
        # A command is a key press to RetroArch, and on two frames in a row it would count once.
        self._advance()
        self._advance("LOAD_STATE")
        self._await(lambda: self._remote.has_logged(b"Loading state"), "load a state")

    def close(self) -> None:
        self._held.close()

    def _advance(self, *commands: str) -> None:
        """While paused, RetroArch takes commands on states only with a frame. It saves before it and loads after it."""
        self._remote.send(*commands, "FRAMEADVANCE")
        for _ in range(_BARRIER):
            self._remote.status()

    def _await(self, find: Callable[[], Found | None], deed: str) -> Found:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            self._remote.status()
            if found := find():
                return found
        raise WanToFightError(f"RetroArch did not {deed} within {PATIENCE_SECONDS} seconds.")


def _core_state(path: Path) -> bytes | None:
    """The first block of RetroArch's file, once it is all written."""
    data, first = path.read_bytes() if path.exists() else b"", len(_STATE_MAGIC) + 1 + _BLOCK.size
    if not (data.startswith(_STATE_MAGIC) and data[-_BLOCK.size :].startswith(b"END ")):
        return None
    return data[first : first + _BLOCK.unpack_from(data, first - _BLOCK.size)[1]]
