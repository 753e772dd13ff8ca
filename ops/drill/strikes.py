"""What can go wrong. Each strike lifts its own fault after a seeded while, and repairs nothing."""

import os
import time
from contextlib import suppress
from random import Random

from wantofight.flows.workspace.workspace import Workspace

from .checks import Auditor
from .stack import TRAINER, Stack

_READY = b"Serving wantofight-"


class Strikes:
    def __init__(self, stack: Stack, auditor: Auditor, random: Random) -> None:
        self._stack, self._auditor, self._random = stack, auditor, random

    def kill(self, name: str) -> None:
        """The worker alone, which leaves its children to notice, or all of them as a power cut would."""
        self._stack.kill(name, family=self._random.random() < 0.5)
        self._auditor.note_episodes()
        time.sleep(self._random.uniform(1, 5))
        log = self._stack.folder / f"{name}.log"
        before = log.read_bytes().count(_READY)
        self._stack.start(name)
        # Until then, a run that it will take up again looks like one that has crashed for good.
        self._stack.wait(f"{name} to serve again", lambda: log.read_bytes().count(_READY) > before)

    def server_away(self, name: str, seconds: float | None = None) -> None:
        self._stack.kill(name)
        time.sleep(seconds or self._a_while())
        self._stack.start(name)
        self._stack.await_server(name)

    def restart_prefect(self) -> None:
        self.server_away("prefect", 1)

    def remote_away(self) -> None:
        self._stack.struck = True
        (share := self._stack.folder / "share").rename(away := share.with_name("unmounted"))
        time.sleep(self._a_while())
        away.rename(share)

    def disk_full(self, name: str) -> None:
        """The workspace must be a small file system of its own."""
        if not (folder := self._stack.folder / name).is_mount():
            raise RuntimeError(f"{folder} has no disk of its own to fill.")
        self._stack.struck = True
        with (path := folder / "ballast").open("wb", buffering=0) as ballast:
            for _ in range(self._random.randint(100, 200)):
                with suppress(OSError):
                    free = os.statvfs(folder)
                    os.posix_fallocate(ballast.fileno(), path.stat().st_size, free.f_bavail * free.f_frsize)
                time.sleep(0.1)
        path.unlink()

    def edit_params(self) -> None:
        workspace = Workspace(self._stack.folder / TRAINER)
        Workspace.prepare(workspace.root, settings=[f"decoder.rate={workspace.params().decoder.rate * 1.1}"])

    def _a_while(self) -> float:
        return self._random.uniform(10, 25)
