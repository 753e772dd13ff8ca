"""Finds RetroArch, and runs it with a log. Its UDP port stays off, since that listens on every address."""

import os
import shutil
import subprocess
import sys
import weakref
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import psutil

from ...episodes.errors import WanToFightError

_WINDOWS_FOLDER = r"C:\RetroArch-Win64"


def find_retroarch(core: Path) -> list[str]:
    """The command that starts it."""
    if sys.platform == "win32":
        # Its installer puts it on no path, and it keeps the cores that it downloads in a folder beside itself.
        folders = [str(core.parent.parent), os.environ.get("PATH", ""), _WINDOWS_FOLDER]
        if (found := shutil.which("retroarch", path=os.pathsep.join(folders))) is None:
            raise WanToFightError(f"retroarch.exe was not found. Install RetroArch in {_WINDOWS_FOLDER}, or on PATH.")
        return [found]
    if sys.platform != "linux":
        raise WanToFightError(
            "`backend: retroarch` needs Linux or Windows. Write `backend: libretro` in the game file: it gives the "
            "same frames, faster."
        )
    if shutil.which("retroarch") is None:
        raise WanToFightError("retroarch is not installed. On Debian: apt-get install retroarch")
    return ["retroarch"]


def write_settings(path: Path, settings: Mapping[str, object]) -> Path:
    for value in map(str, settings.values()):
        if '"' in value or "\n" in value:
            raise WanToFightError(f"RetroArch's settings cannot hold {value!r}, which has a quote or a line break.")
    path.write_text("".join(f'{name} = "{value}"\n' for name, value in settings.items()), encoding="utf-8")
    return path


class Process:
    def __init__(self, program: list[str], settings: Path, core: Path, rom: Path) -> None:
        self._log, self._log_read = settings.with_name("log.txt"), 0
        command = [*program, "--verbose", "--config", str(settings), "--libretro", str(core), str(rom)]
        with self._log.open("wb") as log:
            # In its own session or group, so that Ctrl-C reaches only the program that then closes it.
            self._popen = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=log, start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )  # fmt: skip
        self.close = weakref.finalize(self, _end, self._popen)

    def ids(self) -> list[int]:
        """Its own and its children's, since a package manager may have put a launcher in its place."""
        self.check_running()
        return [self._popen.pid, *(child.pid for child in _children(self._popen))]

    def has_logged(self, text: bytes) -> bool:
        """Since this last gave True."""
        with self._log.open("rb") as log:
            log.seek(self._log_read)
            place = log.read().rfind(text)
        self._log_read += 0 if place < 0 else place + len(text)
        return place >= 0

    def check_running(self) -> None:
        if self._popen.poll() is not None:
            last_words = " ".join(self._log.read_text(encoding="utf-8", errors="replace").split()[-40:])
            raise WanToFightError(f"RetroArch has ended. {last_words}".strip())


def _children(popen: "subprocess.Popen[bytes]") -> list[psutil.Process]:
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(popen.pid).children(recursive=True)
    return []


def _end(popen: "subprocess.Popen[bytes]") -> None:
    with popen:
        children = _children(popen) if popen.poll() is None else []
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.kill()
        popen.kill()
    # Windows cannot delete the log while one of them has it open.
    psutil.wait_procs(children, timeout=5)
