"""Keeps an upgraded workspace's episodes. Before format 4 its batches were named by a hash of source files."""

from collections.abc import Callable
from pathlib import Path

from ..collectors.collection import Job
from ..collectors.config import GameConfig
from ..collectors.probes import gives_batch
from ..episodes.dataset import BATCH_FILE, BATCHES, BatchName, Manifest
from ..episodes.stored import Document
from . import paths
from .ledger import Alias, Ledger

_OFFERS = Path("data/earlier.json")


class _Offers(Document):
    batches: tuple[BatchName, ...]


def offer_batches(root: Path) -> None:
    """Note the batches of bots and of playback that the last run used."""
    manifests = [Manifest.read(root / path) for path in (paths.DATASET, paths.RECORDINGS) if (root / path).exists()]
    names = {entry.name for manifest in manifests for entry in manifest.batches}
    if offered := sorted(name for name in names if name.startswith(("bots-", "playback-"))):
        _Offers(batches=tuple(offered)).write(root / _OFFERS)


def adopt_batch(root: Path, name: str, game: GameConfig, plan: Callable[[], list[Job]]) -> None:
    """Let an offered batch stand for the batch `name`, if the planned jobs give its episodes.

    Each is tried once, since a sample of it could pass for the batch of some later, slightly different game.
    """
    if not (root / _OFFERS).exists():
        return
    offered = _Offers.read(root / _OFFERS).batches
    tried = [batch for batch in offered if batch.partition("-")[0] == name.partition("-")[0]]
    for batch in tried:
        if (root / BATCHES / batch / BATCH_FILE).exists() and gives_batch(game, plan(), root / BATCHES / batch):
            Ledger(root).add(Alias(name=name, batch=batch), name)
            break
    if left := tuple(batch for batch in offered if batch not in tried):
        _Offers(batches=left).write(root / _OFFERS)
    else:
        (root / _OFFERS).unlink()
