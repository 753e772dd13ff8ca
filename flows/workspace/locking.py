"""One run at a time in a workspace. The processes that a run starts share its lock."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ...episodes.errors import WanToFightError
from ...episodes.stored import short_hash
from . import paths


class Busy(WanToFightError):
    """Another run has the workspace."""


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    held = f"WANTOFIGHT_LOCKED_{short_hash(str(folder.resolve())).upper()}"
    with ExitStack() as stack:
        if held not in os.environ:
            try:
                stack.enter_context(FileLock(folder / paths.WORK / "run.lock", timeout=0))
            except Timeout:
                raise Busy(f"Another run is using {folder}. Wait for it, or pass another --workspace.") from None
            os.environ[held] = "1"
            stack.callback(os.environ.pop, held, None)
        yield
