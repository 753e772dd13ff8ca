"""Which dataset a workspace has now."""

from ...episodes.dataset import Manifest, finished_batches
from ...episodes.errors import WanToFightError
from ..workspace import paths
from ..workspace.workspace import Workspace
from .ledger import Ledger


def current_dataset(workspace: Workspace) -> Manifest:
    """The dataset as of the last run. Before playback has run it is the recordings, or a fetched version."""
    if version := workspace.params().dataset.version:
        return Ledger(workspace.root).version(version).manifest
    for path in (paths.DATASET, paths.RECORDINGS):
        if (workspace.root / path).exists():
            return Manifest.read(workspace.root / path)
    retired = Ledger(workspace.root).retired()
    if batches := [batch for batch in finished_batches(workspace.root, "recorded") if batch.name not in retired]:
        return Manifest.of(batches)
    raise WanToFightError(f"{workspace.root} has no data yet. Collect some with `wantofight collect`.")
