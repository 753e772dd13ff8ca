"""The stage that packs all that play needs into a bundle."""

import torch

from ...episodes.cast import Cast
from ...episodes.dataset import Manifest
from ...episodes.stored import atomic, remove
from ...models.backends.graphs import add_graphs
from ...models.bundle import Bundle
from ...models.packing import save_bundle
from ...models.streaming import Streamer
from ...models.weights import load_tensors
from ...policy.model import Policy
from ...training.adapters import merged
from ..workspace import paths
from .context import Context
from .networks import load_pruned_codec, load_transformer


def engine(context: Context) -> None:
    root, student = context.root, merged(load_transformer(context, paths.STUDENT))
    if student.config.is_pretrained:
        # Wan plays in bfloat16, so more would only double the bundle.
        student.narrow(torch.bfloat16)
    remove(root / paths.ENGINE)
    with atomic(root / paths.ENGINE) as partial:
        save_bundle(
            partial,
            Streamer(load_pruned_codec(context), student, context.params.sampler),
            Manifest.read(root / paths.DATASET).version,
            load_tensors(root / paths.IDENTITIES),
            Cast.load(root / paths.CAST),
            Policy.load(root / paths.POLICY),
        )
        if context.params.engine.backend == "auto" and (bundle := Bundle.open(partial)).is_small:
            add_graphs(bundle)
