"""The stages that learn the keyboard policy and play it back."""

from ...collectors.collection import collect, playback_jobs
from ...episodes.dataset import BATCHES, Manifest, in_split
from ...policy.assessment import assess
from ...policy.corpus import sequences
from ...policy.fitting import fit
from ...policy.model import Policy
from .. import paths
from .context import Context


def policy(context: Context) -> None:
    params, episodes = context.params, Manifest.read(context.root / paths.RECORDINGS).episodes(context.root)
    train, held_out = sequences(in_split(episodes, "train")), sequences(in_split(episodes, "validation"))
    fitted = fit(train, params.policy, params.seed)
    fitted.save(context.root / paths.POLICY)
    context.log(0, assess(fitted, train, held_out, params.seed))


def playback(context: Context) -> None:
    root, params = context.root, context.params
    batch = root / BATCHES / context.work.name
    sample = Policy.load(root / paths.POLICY).sample
    collect(batch, "playback", params.game, lambda: playback_jobs(params.playback, params.seed, sample))
    manifest = Manifest(batches=Manifest.read(root / paths.RECORDINGS).batches + Manifest.of([batch]).batches)
    episodes = manifest.episodes(root)
    manifest.write(root / paths.DATASET)
    context.log(0, {"episodes": len(episodes), "frames": sum(episode.header.frames for episode in episodes)})
