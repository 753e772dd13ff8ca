"""The stage that packs all that play needs into a bundle."""

from ...episodes.cast import Cast
from ...episodes.dataset import Manifest
from ...episodes.stored import remove
from ...models.bundle import Bundle
from ...models.streaming import Streamer
from ...models.weights import load_tensors
from ...policy.model import Policy
from ..workspace import paths
from .context import Context
from .networks import load_pruned_codec, load_transformer


def engine(context: Context) -> None:
    root, student = context.root, load_transformer(context, paths.STUDENT)
    # Wan plays in bfloat16, so more would only double the bundle.
    student = student.bfloat16() if student.wan else student
    streamer = Streamer(load_pruned_codec(context), student, context.params.sampler)
    bundle = Bundle(
        streamer,
        Manifest.read(root / paths.DATASET).version,
        load_tensors(root / paths.IDENTITIES),
        Cast.load(root / paths.CAST),
        Policy.load(root / paths.POLICY),
    )
    remove(root / paths.ENGINE)
    bundle.save(root / paths.ENGINE)
