"""One libretro core with one ROM, driven through ctypes. Numbers and layouts are those of libretro.h, API version 1."""

import _ctypes
import ctypes as C
import shutil
import sys
import tempfile
from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...episodes.errors import WanToFightError
from ...episodes.frames import Frames
from ...episodes.keys import PLAYERS
from .cartridge import console_of, read_cartridge
from .machine import BUTTONS, Machine, Pads

_GET_CAN_DUPE, _GET_SYSTEM_DIRECTORY, _SET_PIXEL_FORMAT = 3, 9, 10
_GET_VARIABLE, _SET_VARIABLES, _GET_LOG_INTERFACE, _GET_SAVE_DIRECTORY = 15, 16, 27, 31
_SET_CONTROLLER_INFO, _GET_INPUT_BITMASKS = 35, 51 | 0x10000
_JOYPAD, _SYSTEM_RAM, _ALL_BUTTONS = 1, 2, 256
_BITS = {button: 1 << number for number, button in enumerate(BUTTONS)}
_0RGB1555, _XRGB8888 = 0, 1
# Some cores log without asking whether the host listens.
_IGNORE_LOG = C.CFUNCTYPE(None, C.c_int, C.c_void_p)(lambda level, text: None)


@cache
def _channel_bits(width: int, green_bits: int) -> Frames:
    return np.tile(np.array([5, green_bits, 5], np.uint8), (width, 1))


class _Content(C.Structure):
    _fields_ = (("path", C.c_char_p), ("data", C.c_char_p), ("size", C.c_size_t), ("meta", C.c_char_p))


class _Variable(C.Structure):
    _fields_ = (("key", C.c_char_p), ("value", C.c_char_p))


class _System(C.Structure):
    _fields_ = (("name", C.c_char_p), ("version", C.c_char_p), ("extensions", C.c_char_p), ("flags", C.c_bool * 2))


class _Controller(C.Structure):
    _fields_ = (("name", C.c_char_p), ("device", C.c_uint))


class _Port(C.Structure):
    _fields_ = (("controllers", C.POINTER(_Controller)), ("count", C.c_uint))


class _AudioVideo(C.Structure):
    _fields_ = (("sizes", C.c_uint * 4), ("aspect", C.c_float), ("fps", C.c_double), ("sample_rate", C.c_double))


def _check_choice(library: Path, kind: str, given: str, known: Collection[str]) -> None:
    if given not in known:
        nearest = get_close_matches(given, known, 8, 0)
        offer = f"The nearest are: {', '.join(nearest)}." if nearest else "It has none."
        raise WanToFightError(f"{library.name} has no {kind} called {given!r}. {offer} Correct the game file.")


class Core(Machine):
    def __init__(
        self, library: Path, rom: Path, system: Path, options: dict[str, str], controller: str | None = None
    ) -> None:
        # A core keeps its state in globals, so every instance loads its own copy of the file.
        self._folder = tempfile.TemporaryDirectory(prefix="wantofight-", ignore_cleanup_errors=True)
        self._directories = {_GET_SYSTEM_DIRECTORY: bytes(system), _GET_SAVE_DIRECTORY: self._folder.name.encode()}
        self._options = {key.encode(): value.encode() for key, value in options.items()}
        self._choices: dict[str, list[str]] = {}
        self._controllers: dict[str, int] = {}
        self._pads: list[int] = []
        self._pixel_format = 0
        self._picture = b"", 0, 0, 0
        try:
            self._library: C.CDLL | None = C.CDLL(shutil.copy(library, self._folder.name))
            self._connect()
        except (OSError, AttributeError) as error:
            raise WanToFightError(f"{library} is not a libretro core for this machine: {error}") from None

        # PicoDrive, for one, draws the timing of its power-on from the C library's generator, which all cores share.
        C.CDLL("msvcrt" if sys.platform == "win32" else None).srand(1)
        self._api.retro_init()
        try:
            self.content = self._insert(rom, library.name, system)
            """The ROM as the core has it."""
        except WanToFightError:
            self._unload()
            raise
        try:
            for name, value in options.items():
                _check_choice(library, "option", name, self._choices)
                _check_choice(library, f"value of {name}", value, self._choices[name])
            if controller is not None:
                _check_choice(library, "controller", controller, self._controllers)
        except WanToFightError:
            self.close()
            raise
        self.device = _JOYPAD if controller is None else self._controllers[controller]
        for port in range(PLAYERS):
            self._api.retro_set_controller_port_device(port, self.device)
        timing = _AudioVideo()
        self._api.retro_get_system_av_info(C.byref(timing))
        self.fps: float = timing.fps

    def run(self, pads: Pads) -> None:
        self._pads = [sum(_BITS.get(button, 0) for button in pad) for pad in pads]
        self._api.retro_run()

    def frame(self) -> Frames:
        # Here, so that playing the shipped engine needs no OpenCV.
        import cv2

        data, width, height, pitch = self._picture
        if not data:
            raise WanToFightError(
                "The core has drawn no picture. Let `boot` run longer, or choose a software renderer in `options`."
            )
        if self._pixel_format == _XRGB8888:
            pixels = np.ndarray((height, width, 4), np.uint8, data, strides=(pitch, 4, 1))
            return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_BGRA2RGB), np.uint8)
        pixels = np.ndarray((height, width, 2), np.uint8, data, strides=(pitch, 2, 1))
        code, green_bits = (cv2.COLOR_BGR5552RGB, 5) if self._pixel_format == _0RGB1555 else (cv2.COLOR_BGR5652RGB, 6)
        frame = np.asarray(cv2.cvtColor(pixels, code), np.uint8)
        # A channel's top bits repeat below it, as they do on RetroArch's screen.
        frame |= frame >> _channel_bits(width, green_bits)
        return frame

    def check_offsets(self, offsets: Sequence[int]) -> None:
        if outside := [offset for offset in offsets if offset >= len(self._ram)]:
            raise WanToFightError(
                f"The game file names byte {outside[0]} of a RAM that has {len(self._ram)}. Correct that address."
            )

    def read(self, offsets: Sequence[int]) -> list[int]:
        ram = self._ram
        return [ram[offset] for offset in offsets]

    def ram(self) -> NDArray[np.uint8]:
        """A copy of all of it."""
        return np.frombuffer(bytes(self._ram), np.uint8)

    def write(self, values: Mapping[int, int]) -> None:
        for offset, value in values.items():
            self._ram[offset] = value

    def save(self) -> bytes:
        buffer = C.create_string_buffer(self._api.retro_serialize_size())
        if not self._api.retro_serialize(buffer, C.c_size_t(len(buffer))):
            raise WanToFightError("The core could not save its state, and frame-locked replay needs that.")
        return buffer.raw

    def load(self, state: bytes, pads: Pads = ()) -> None:
        """`pads` are those of the frame before `state` was saved.

        A core may leave its last reading of the pads, or what it last drew, out of a state. A frame is run to set
        those, so that what follows owes nothing to what the core did before.
        """
        self._unserialize(state)
        self.run(pads)
        self._unserialize(state)

    def close(self) -> None:
        if self._library is not None:
            self._library.retro_unload_game()
            self._unload()

    def _insert(self, rom: Path, core: str, system: Path) -> Path:
        self._api.retro_get_system_info(C.byref(about := _System()))
        name, data = read_cartridge(rom, core, (about.extensions or b"").decode().lower().split("|"))
        content, self.is_mega_drive = rom, console_of(data) == "md"
        # Many cores read the file for themselves.
        if (name, len(data)) != (rom.name, rom.stat().st_size):
            (content := Path(self._folder.name, "content", name)).parent.mkdir()
            content.write_bytes(data)
        self._content = _Content(bytes(content), data, len(data), None)
        # Some cores report success for a bad ROM and draw an error page. They then have no state.
        if not self._api.retro_load_game(C.byref(self._content)) or not self._api.retro_serialize_size():
            raise WanToFightError(
                f"{core} did not load {rom}. Check that the ROM is whole, has the name and version that this "
                f"core expects, and that any BIOS it needs is in {system} under its usual name."
            )
        return content

    def _unserialize(self, state: bytes) -> None:
        if not self._api.retro_unserialize(state, C.c_size_t(len(state))):
            raise WanToFightError("The core refused that saved state. Use the core and ROM that saved it.")

    def _unload(self) -> None:
        """ctypes never does this by itself, and a server that opens a game for each round would keep every copy."""
        self._api.retro_deinit()
        getattr(_ctypes, "FreeLibrary" if sys.platform == "win32" else "dlclose")(self._api._handle)
        self._library = None
        self._folder.cleanup()

    @property
    def _ram(self) -> "C.Array[C.c_uint8]":
        size, address = self._api.retro_get_memory_size(_SYSTEM_RAM), self._api.retro_get_memory_data(_SYSTEM_RAM)
        return (C.c_uint8 * (size if address else 0)).from_address(address or 0)

    @property
    def _api(self) -> C.CDLL:
        if self._library is None:
            raise WanToFightError("This game has been closed. Open it again.")
        return self._library

    def _connect(self) -> None:
        api, unsigned, pointer, size = self._api, C.c_uint, C.c_void_p, C.c_size_t
        api.retro_load_game.restype = api.retro_serialize.restype = api.retro_unserialize.restype = C.c_bool
        api.retro_serialize_size.restype = api.retro_get_memory_size.restype = size
        api.retro_get_memory_data.restype = pointer
        # Held for as long as the core may call them.
        self._callbacks = {
            "environment": C.CFUNCTYPE(C.c_bool, unsigned, pointer)(self._environment),
            "video_refresh": C.CFUNCTYPE(None, pointer, unsigned, unsigned, size)(self._video),
            "audio_sample": C.CFUNCTYPE(None, C.c_int16, C.c_int16)(lambda left, right: None),
            "audio_sample_batch": C.CFUNCTYPE(size, pointer, size)(lambda data, frames: frames),
            "input_poll": C.CFUNCTYPE(None)(lambda: None),
            "input_state": C.CFUNCTYPE(C.c_int16, unsigned, unsigned, unsigned, unsigned)(self._input),
        }
        for name, callback in self._callbacks.items():
            getattr(api, f"retro_set_{name}")(callback)

    def _environment(self, command: int, data: int) -> bool:
        if command == _GET_CAN_DUPE:
            C.c_bool.from_address(data).value = True
        elif command in self._directories:
            C.c_char_p.from_address(data).value = self._directories[command]
        elif command == _SET_PIXEL_FORMAT:
            self._pixel_format = C.c_int.from_address(data).value
        elif command == _GET_LOG_INTERFACE:
            C.c_void_p.from_address(data).value = C.cast(_IGNORE_LOG, C.c_void_p).value
        elif command == _SET_VARIABLES:
            while (variable := _Variable.from_address(data)).key:
                # The value reads "Description; default|other|...".
                values = variable.value.partition(b"; ")[2].split(b"|")
                self._options.setdefault(variable.key, values[0])
                self._choices[variable.key.decode()] = [value.decode(errors="replace") for value in values]
                data += C.sizeof(_Variable)
        elif command == _SET_CONTROLLER_INFO:
            port = _Port.from_address(data)
            self._controllers = {one.name.decode(): one.device for one in port.controllers[: port.count] if one.name}
        elif command == _GET_VARIABLE:
            variable = _Variable.from_address(data)
            variable.value = self._options.get(variable.key)
            return variable.value is not None
        elif command != _GET_INPUT_BITMASKS:
            return False
        return True

    def _video(self, data: int | None, width: int, height: int, pitch: int) -> None:
        # A null picture repeats the last one.
        if data:
            last_row = width * (4 if self._pixel_format == _XRGB8888 else 2)
            self._picture = C.string_at(data, pitch * (height - 1) + last_row), width, height, pitch

    def _input(self, port: int, device: int, index: int, button: int) -> int:
        held = self._pads[port] if device == _JOYPAD and port < len(self._pads) else 0
        return held if button == _ALL_BUTTONS else held >> button & 1
