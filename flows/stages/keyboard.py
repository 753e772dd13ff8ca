"""The stage that learns the keyboard policy."""

from ...episodes.dataset import Manifest, in_split
from ...policy.assessment import assess
from ...policy.corpus import sequences
from ...policy.fitting import fit
from ..workspace import paths
from .context import Context


def policy(context: Context) -> None:
    params, episodes = context.params, Manifest.read(context.root / paths.RECORDINGS).episodes(context.root)
    train, held_out = sequences(in_split(episodes, "train")), sequences(in_split(episodes, "validation"))
    fitted = fit(train, params.policy, params.seed)
    fitted.save(context.root / paths.POLICY)
    context.log(0, assess(fitted, train, held_out, params.seed))
