"""Steps RetroArch by commands on its standard input, which it takes on Linux alone."""

import select
import struct
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from ...episodes.errors import WanToFightError
from ...episodes.frames import Frames, Size
from ..libretro.console import Console
from ..libretro.machine import Machine, Pads
from .retroarch import LOADED, PATIENCE_SECONDS, Found, RetroArch, wait_for

# RetroArch gives no sign that a frame is on screen. After this many answers, one after another, it is.
_BARRIER = 3
_STATE_MAGIC, _BLOCK = b"RASTATE", struct.Struct("<4sI")


class CommandStepper(Machine):
    def __init__(self, console: Console, size: Size) -> None:
        self._retroarch, self._keys_held, self._unread = RetroArch(console, size, commands=True), False, b""
        self._process = self._retroarch.process
        assert self._process.popen.stdin and self._process.popen.stdout
        self._commands, self._replies = self._process.popen.stdin, self._process.popen.stdout
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            self._send("PAUSE_TOGGLE")
            wait_for(lambda: self._status() == "PAUSED" or None, "pause")
            on_failure.pop_all()

    def run(self, pads: Pads) -> None:
        self._retroarch.hold(pads)
        self._keys_held = any(pads)
        self._advance()

    def frame(self) -> Frames:
        return self._retroarch.grab(self._keys_held)

    def read(self, offsets: Sequence[int]) -> list[int]:
        self._send(*(f"READ_CORE_RAM {offset:x} 1" for offset in offsets))
        values = [int(self._reply("READ_CORE_RAM")[1], 16) for _ in offsets]
        if min(values, default=0) < 0:
            raise WanToFightError("RetroArch cannot read this core's RAM. Write `backend: libretro` in the game file.")
        return values

    def write(self, values: Mapping[int, int]) -> None:
        self._send(*(f"WRITE_CORE_RAM {offset:x} {value:02x}" for offset, value in values.items()))

    def save(self) -> bytes:
        self._retroarch.state_file.unlink(missing_ok=True)
        self._advance("SAVE_STATE")
        state = self._wait_for(lambda: _core_state(self._retroarch.state_file), "save its state")
        self.load(state)
        return state

    def load(self, state: bytes) -> None:
        self._retroarch.state_file.write_bytes(state)
        # A command is a key press to RetroArch, and on two frames in a row it would count once.
        self._advance()
        self._advance("LOAD_STATE")
        self._wait_for(lambda: self._process.has_logged(LOADED) or None, "load a state")

    def close(self) -> None:
        self._retroarch.close()

    def _advance(self, *commands: str) -> None:
        """While paused, RetroArch takes commands on states only with a frame. It saves before it and loads after it."""
        self._send(*commands, "FRAMEADVANCE")
        for _ in range(_BARRIER):
            self._status()

    def _wait_for(self, find: Callable[[], Found | None], deed: str) -> Found:
        """Asking for the status first shows at once if RetroArch has ended."""
        return wait_for(lambda: find() if self._status() else None, deed)

    def _status(self) -> str:
        """PLAYING or PAUSED. An answer takes one turn of RetroArch's main loop."""
        self._send("GET_STATUS")
        return self._reply("GET_STATUS")[0]

    def _send(self, *commands: str) -> None:
        try:
            self._commands.write("".join(f"{command}\n" for command in commands).encode())
        except BrokenPipeError:
            raise self._process.ended() from None

    def _reply(self, command: str) -> list[str]:
        """The words of the next answer to `command`. Cores print to the same pipe."""
        while True:
            while b"\n" not in self._unread:
                if not select.select([self._replies], [], [], PATIENCE_SECONDS)[0]:
                    raise WanToFightError(f"RetroArch is frozen: it has not answered for {PATIENCE_SECONDS} seconds.")
                if not (more := self._replies.read(1 << 16)):
                    raise self._process.ended()
                self._unread += more
            line, _, self._unread = self._unread.partition(b"\n")
            if line.startswith(command.encode()):
                return line.decode(errors="replace").split()[1:]


def _core_state(path: Path) -> bytes | None:
    """The first block of RetroArch's file, once it is all written."""
    data, first = path.read_bytes() if path.exists() else b"", len(_STATE_MAGIC) + 1 + _BLOCK.size
    if not (data.startswith(_STATE_MAGIC) and data[-_BLOCK.size :].startswith(b"END ")):
        return None
    return data[first : first + _BLOCK.unpack_from(data, first - _BLOCK.size)[1]]
