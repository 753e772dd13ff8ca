"""The stage that turns portraits into identity tokens."""

from ...episodes.cast import Cast
from ...models.identity import identity_tokens
from ...models.weights import load_tensors, save_tensors
from ..workspace import paths
from .context import Context


def identities(context: Context) -> None:
    portraits, given = Cast.load(context.root / paths.CAST).portraits, context.root / paths.START_IDENTITIES
    tokens = load_tensors(given) if given.exists() else identity_tokens(portraits, context.params.identity)
    save_tensors(context.root / paths.IDENTITIES, tokens)
    # A block codec reads none, so another image encoder must not retrain it.
    reads_them = context.params.codec_model.reads_identities
    save_tensors(context.root / paths.CODEC_IDENTITIES, tokens if reads_them else {})
