"""RetroArch in a window of the core's own size, with virtual pads and a camera."""

import sys
from collections.abc import Callable, Collection
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from tenacity import Retrying, retry_if_result, stop_after_delay, wait_fixed

from ...episodes.errors import WanToFightError
from ...episodes.frames import Frames, Size, size_of
from ..libretro.console import Console
from ..libretro.machine import Pads
from .finding import window_of
from .pads import Hotkey, open_pads
from .process import Process, find_retroarch, write_settings
from .window import Camera

_PATIENCE_SECONDS = 30
LOADED = b"Loading state"
"""What RetroArch logs as it gives a state to the core."""
_POLL_SECONDS, _START_POLL_SECONDS = 0.002, 0.1
_OFF = """audio_enable config_save_on_exit history_list_enable input_autodetect_enable menu_enable_widgets
network_cmd_enable pause_nonactive pause_on_disconnect savestate_file_compression sort_savestates_enable
suspend_screensaver_enable ui_menubar_enable video_crop_overscan video_font_enable video_fullscreen video_shader_enable
video_smooth video_threaded video_vsync video_window_show_decorations"""
# These hotkeys have a letter or the space bar by default, and a pad's letter must never be one.
_UNBOUND = """cheat_index_minus cheat_index_plus cheat_toggle hold_fast_forward hold_slowmotion movie_record_toggle
netplay_game_watch pause_toggle reset rewind shader_next shader_prev shader_toggle toggle_fast_forward
toggle_fullscreen"""
_FOLDERS = "libretro_info_path savestate_directory savefile_directory playlist_directory rgui_config_directory"
Found = TypeVar("Found")


def poll(find: Callable[[], Found | None], seconds: float, every: float = _POLL_SECONDS) -> Found | None:
    """The first answer that is not None, if one comes in time."""
    return Retrying(
        retry=retry_if_result(lambda found: found is None),
        stop=stop_after_delay(seconds),
        wait=wait_fixed(every),
        retry_error_callback=lambda _: None,
    )(find)


def _settings(folder: Path, console: Console, size: Size) -> dict[str, object]:
    return {
        **dict.fromkeys(_OFF.split(), "false"),
        **dict.fromkeys(_FOLDERS.split(), folder),
        **{f"input_{hotkey}": "nul" for hotkey in _UNBOUND.split()},
        "input_menu_toggle_gamepad_combo": 0,
        # English, since its log is read.
        "user_language": 0,
        "video_driver": "gl",
        "input_driver": "dinput" if sys.platform == "win32" else "x",
        "libretro_directory": console.library.parent,
        "system_directory": console.system,
        **{f"input_libretro_device_p{port}": console.core.device for port in (1, 2)},
        "global_core_options": "true",
        "core_options_path": write_settings(folder / "options.cfg", console.spec.options),
        # One pixel of the window for each of the core's.
        "aspect_ratio_index": 23,
        "custom_viewport_width": size[0],
        "custom_viewport_height": size[1],
        "video_scale": 1,
    }


class RetroArch:
    def __init__(self, console: Console, size: Size) -> None:
        self._size, program = size, find_retroarch(console.library)
        with ExitStack() as stack:
            folder = Path(stack.enter_context(TemporaryDirectory(prefix="wantofight-")))
            self.state_file = folder / f"{console.core.content.stem}.state"
            # RetroArch refuses the states of a core that has no such file.
            write_settings(folder / f"{console.library.stem}.info", {"savestate": "true"})
            self._pads = stack.enter_context(closing(open_pads(console.spec.pads)))
            settings = write_settings(folder / "retroarch.cfg", _settings(folder, console, size) | self._pads.settings)
            self.process = Process(program, settings, console.library, console.core.content)
            stack.callback(self.process.close)
            if (window := poll(lambda: window_of(self.process.ids()), _PATIENCE_SECONDS, _START_POLL_SECONDS)) is None:
                raise WanToFightError(f"RetroArch did not open a window within {_PATIENCE_SECONDS} seconds.")
            self._window = stack.enter_context(closing(window))
            self._window.take_focus()
            self._camera = stack.enter_context(closing(Camera(self._window)))
            self.close = stack.pop_all().close

    def hold(self, pads: Pads, hotkeys: Collection[Hotkey] = ()) -> None:
        if self._pads.need_focus and not self._window.has_focus():
            # A window that has gone has lost the focus too, and then that is the cause.
            self.grab()
            raise WanToFightError("The emulator's window lost the focus. Leave the desktop alone during collection.")
        self._pads.hold(pads, hotkeys)

    def grab(self) -> Frames:
        self.process.check_running()
        frame = self._camera.grab(keys_held=False)
        if size_of(frame) != self._size:
            raise WanToFightError(
                f"RetroArch's window is {size_of(frame)} and not {self._size}. Turn display scaling and tiling off, "
                "or on Linux put `xvfb-run` before the command."
            )
        return frame
