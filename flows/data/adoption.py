"""Keeps an upgraded workspace's episodes. Before format 4 its batches were named by a hash of source files."""

from collections.abc import Callable
from pathlib import Path

from ...collectors.config import GameConfig
from ...collectors.rollouts.collection import Job
from ...collectors.rollouts.probes import gives_batch
from ...episodes.dataset import BATCH_FILE, BATCHES
from ..workspace import paths
from ..workspace.migration import EarlierBatches
from .ledger import Alias, Ledger


def adopt_batch(root: Path, name: str, game: GameConfig, plan: Callable[[], list[Job]]) -> None:
    """Let an earlier batch stand for the batch `name`, if the planned jobs give its episodes.

    Each is tried once, since a sample of it could pass for the batch of some later, slightly different game.
    """
    if not (root / paths.EARLIER_BATCHES).exists():
        return
    earlier = EarlierBatches.read(root / paths.EARLIER_BATCHES).batches
    tried = [batch for batch in earlier if batch.partition("-")[0] == name.partition("-")[0]]
    for batch in tried:
        if (root / BATCHES / batch / BATCH_FILE).exists() and gives_batch(game, plan(), root / BATCHES / batch):
            Ledger(root).add(Alias(name=name, batch=batch), name)
            break
    if left := tuple(batch for batch in earlier if batch not in tried):
        EarlierBatches(batches=left).write(root / paths.EARLIER_BATCHES)
    else:
        (root / paths.EARLIER_BATCHES).unlink()
