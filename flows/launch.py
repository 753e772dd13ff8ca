"""Gets a workspace ready and starts the flow on it, one run at a time."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ..episodes.errors import WanToFightError
from . import paths
from .environment import configure
from .versioning import initialise
from .workspace import Workspace


@contextmanager
def initialised(
    folder: Path, profile: str | None, game: str | None, settings: Sequence[str], files: Mapping[str, str]
) -> Iterator[Workspace]:
    """The workspace with those values, locked so that no other run changes them."""
    if not (folder / paths.PARAMS).exists():
        # Before the lock makes the folder, so that bad values leave nothing behind.
        Workspace.prepare(folder, profile, game, settings, files)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(folder / paths.WORK / "run.lock", timeout=0))
        except Timeout:
            raise WanToFightError(f"Another run is using {folder}. Wait for it, or pass another --workspace.") from None
        workspace = Workspace.prepare(folder, profile, game, settings, files)
        configure(workspace.root)
        initialise(workspace.root)
        yield workspace


def launch(workspace: Workspace, until: str | None) -> str:
    """Run the flow, and return the id of its MLflow run."""
    if until is not None:
        workspace.stage(until)
    # Prefect reads its settings on import, so this waits for `configure`.
    from .pipeline import pipeline

    return pipeline(workspace.root, until)
