"""Ends a child process with all that it started, and ends a process whose owner was killed."""

import os
import signal
import socket
import time
from contextlib import suppress
from threading import Thread

import psutil

_GRACE_SECONDS = 10
_OWNER = "WANTOFIGHT_OWNER"


def stop_family(process: psutil.Process) -> None:
    """DVC and MLflow do not pass signals on, so their children would outlive them."""
    with suppress(psutil.NoSuchProcess):
        family = [*process.children(recursive=True), process]
        for ending in (psutil.Process.terminate, psutil.Process.kill):
            for member in family:
                with suppress(psutil.NoSuchProcess):
                    ending(member)
            _, family = psutil.wait_procs(family, _GRACE_SECONDS)


def ownership() -> dict[str, str]:
    """The variable by which a descendant's `end_with_owner` knows this process."""
    return {_OWNER: f"{os.getpid()}@{socket.gethostname()}"}


def end_with_owner() -> None:
    """After `kill -9` of the process that wanted this work, nothing else would stop it."""
    pid, _, host = os.environ.get(_OWNER, "").partition("@")
    if host == socket.gethostname():
        Thread(target=_watch, args=(int(pid),), daemon=True).start()


def _watch(pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        owner = psutil.Process(pid)
        while owner.is_running() and owner.status() != psutil.STATUS_ZOMBIE:
            time.sleep(1)
    os.kill(os.getpid(), signal.SIGTERM)
