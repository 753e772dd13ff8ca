"""The stage that pins the codec's episodes, so that new data does not retrain the codec and void every latent."""

import numpy as np

from ...episodes.dataset import Manifest, in_lockstep, in_split
from ...episodes.stored import short_hash, tree_hash
from ..data.ledger import Ledger
from ..data.pinned import Pinned
from ..workspace import paths
from .context import Context


def pin(context: Context) -> None:
    """The list holds while data is added. Other recipes, and a batch that was taken back, get a new one."""
    root, params, config, path = context.root, context.params, context.params.codec, context.root / paths.PINNED
    recipe = params.seed, params.recordings, params.playback, params.dataset, tree_hash(root / paths.CODE / "playback")
    chosen_for = short_hash(tree_hash(root / paths.CAST), config.episodes, config.refresh, recipe)
    manifest = Manifest.read(root / paths.DATASET)
    if path.exists() and (pinned := Pinned.read(path)).chosen_for == chosen_for:
        gone = {entry.name for entry in pinned.manifest.batches} - {entry.name for entry in manifest.batches}
        # A new recording changes the policy, and so replaces the batches of bots and of playback.
        if all(name.startswith(("bots-", "playback-")) for name in gone) and not gone & Ledger(root).retired().keys():
            return
    episodes = in_lockstep(manifest.episodes(root))
    train = in_split(episodes, "train")
    spread = [train[index] for index in np.unique(np.linspace(0, len(train) - 1, config.episodes).astype(int))]
    # The longest shows the most of a clock.
    if (longest := max(train, key=lambda episode: episode.header.frames)) not in spread:
        spread[-1] = longest
    ids = tuple(episode.header.id for episode in spread + in_split(episodes, "validation")[: config.episodes])
    Pinned(chosen_for=chosen_for, manifest=manifest, ids=ids).write(path)
