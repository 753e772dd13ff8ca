"""A RetroArch process, and its commands on standard input. Its UDP port stays off: it binds every address."""

import select
import shutil
import subprocess
import sys
import weakref
from collections.abc import Mapping
from pathlib import Path

from ...episodes.errors import WanToFightError

PATIENCE_SECONDS = 30


def check_installed() -> None:
    if sys.platform != "linux":
        raise WanToFightError(
            "`backend: retroarch` needs Linux. RetroArch builds its commands on standard input only where there is "
            "fcntl, which Windows lacks. Write `backend: libretro` in the game file: it gives the same frames, faster."
        )
    for program, package in (("retroarch", "retroarch"), ("stdbuf", "coreutils")):
        if shutil.which(program) is None:
            raise WanToFightError(f"{program} is not installed. On Debian: apt-get install {package}")


def write_settings(path: Path, settings: Mapping[str, object]) -> Path:
    for value in map(str, settings.values()):
        if '"' in value or "\n" in value:
            raise WanToFightError(f"RetroArch's settings cannot hold {value!r}, which has a quote or a line break.")
    path.write_text("".join(f'{name} = "{value}"\n' for name, value in settings.items()), encoding="utf-8")
    return path


class Remote:
    def __init__(self, settings: Path, core: Path, rom: Path) -> None:
        self._log = settings.with_name("log.txt")
        with self._log.open("wb") as log:
            # In its own session, so that Ctrl-C reaches only the program that then closes it.
            self.process = subprocess.Popen(
                ["stdbuf", "-o0", "retroarch", "--verbose", "--config", settings, "--libretro", core, rom],
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, bufsize=0, start_new_session=True,
            )  # fmt: skip
        assert self.process.stdin and self.process.stdout
        self._commands, self._replies = self.process.stdin, self.process.stdout
        self._unread, self._log_read = b"", 0
        self.close = weakref.finalize(self, _end, self.process)

    def send(self, *commands: str) -> None:
        try:
            self._commands.write("".join(f"{command}\n" for command in commands).encode())
        except BrokenPipeError:
            raise self._ended() from None

    def reply(self, command: str) -> list[str]:
        """The words of the next answer to `command`. Cores print to the same pipe."""
        while True:
            while b"\n" not in self._unread:
                if not select.select([self._replies], [], [], PATIENCE_SECONDS)[0]:
                    raise WanToFightError(f"RetroArch is frozen: it has not answered for {PATIENCE_SECONDS} seconds.")
                if not (more := self._replies.read(1 << 16)):
                    raise self._ended()
                self._unread += more
            line, _, self._unread = self._unread.partition(b"\n")
            if line.startswith(command.encode()):
                return line.decode(errors="replace").split()[1:]

    def status(self) -> str:
        """PLAYING or PAUSED. An answer takes one turn of RetroArch's main loop."""
        self.send("GET_STATUS")
        return self.reply("GET_STATUS")[0]

    def has_logged(self, text: bytes) -> bool:
        """Since this last gave True."""
        with self._log.open("rb") as log:
            log.seek(self._log_read)
            place = log.read().find(text)
        self._log_read += 0 if place < 0 else place + len(text)
        return place >= 0

    def _ended(self) -> WanToFightError:
        last_words = " ".join(self._log.read_text(encoding="utf-8", errors="replace").split()[-40:])
        return WanToFightError(f"RetroArch has ended. {last_words}".strip())


def _end(process: "subprocess.Popen[bytes]") -> None:
    with process:
        process.kill()
