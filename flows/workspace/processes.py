"""Ends a child process with all that it started, and ends a process whose owner was killed."""

import os
import signal
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from subprocess import DEVNULL, PIPE, Popen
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
    # Tidying up can wait minutes for a server that is away, and the workspace's lock would turn the next run away.
    time.sleep(_GRACE_SECONDS)
    os._exit(1)


@contextmanager
def leaving_no_orphans() -> Iterator[None]:
    """For children that cannot call `end_with_owner`, such as Prefect's temporary server.

    A guard holds a pipe from this process, and ends them if it closes.
    """
    os.environ.update(ownership())
    with Popen([sys.executable, "-m", __name__], stdin=PIPE, stdout=DEVNULL, start_new_session=True) as guard:
        try:
            yield
        finally:
            guard.kill()


def _guard() -> None:
    sys.stdin.read()
    for process in psutil.process_iter(["environ"], ad_value={}):
        if process.pid != os.getpid() and process.info["environ"].get(_OWNER) == os.environ[_OWNER]:
            stop_family(process)


if __name__ == "__main__":
    _guard()
