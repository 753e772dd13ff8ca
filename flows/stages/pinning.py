"""The stage that pins the codec's episodes, so that new data does not retrain the codec and void every latent."""

from pathlib import Path

import numpy as np

from ...episodes.dataset import Manifest, in_split
from ...episodes.episode import Episode
from ...episodes.stored import Document, short_hash, tree_hash
from .. import paths
from .context import Context


class Pinned(Document):
    chosen_for: str
    manifest: Manifest
    ids: tuple[str, ...]

    def episodes(self, root: Path) -> list[Episode]:
        ids = set(self.ids)
        return [episode for episode in self.manifest.episodes(root) if episode.header.id in ids]


def pin(context: Context) -> None:
    root, config, path = context.root, context.params.codec, context.root / paths.PINNED
    chosen_for = short_hash(tree_hash(root / paths.CAST), config.episodes, config.refresh)
    if path.exists() and Pinned.read(path).chosen_for == chosen_for:
        return
    manifest = Manifest.read(root / paths.DATASET)
    episodes = manifest.episodes(root)
    train = in_split(episodes, "train")
    spread = [train[index] for index in np.unique(np.linspace(0, len(train) - 1, config.episodes).astype(int))]
    ids = tuple(episode.header.id for episode in spread + in_split(episodes, "validation")[: config.episodes])
    Pinned(chosen_for=chosen_for, manifest=manifest, ids=ids).write(path)
