"""Ends a child process with all that it started."""

from contextlib import suppress

import psutil

_GRACE_SECONDS = 10


def stop_family(process: psutil.Process) -> None:
    """DVC and MLflow do not pass signals on, so their children would outlive them."""
    with suppress(psutil.NoSuchProcess):
        family = [*process.children(recursive=True), process]
        for ending in (psutil.Process.terminate, psutil.Process.kill):
            for member in family:
                with suppress(psutil.NoSuchProcess):
                    ending(member)
            _, family = psutil.wait_procs(family, _GRACE_SECONDS)
