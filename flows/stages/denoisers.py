"""The stages that train the transformer, and those that make its identity tokens and its backbone."""

from ...episodes.cast import Cast
from ...models.identity import identity_tokens
from ...models.pretrained import read_backbone
from ...models.weights import load_tensors, save_tensors
from ...training.denoising import Bidirectional, Causal
from ...training.distillation import Distillation
from ...training.latent_clips import LatentClips, LatentIndex
from ...training.loop import train
from ..workspace import paths
from .context import Context
from .networks import load_transformer, save_network, training_strategy
from .warm_start import TEACHER_FILE, fits


def _latent_clips(context: Context, edges: float = 0, changes: float = 0) -> LatentClips:
    root, identities = context.root, load_tensors(context.root / paths.IDENTITIES)
    return LatentClips(LatentIndex.read(root / paths.LATENTS), root, identities, edges, changes)


def identities(context: Context) -> None:
    portraits = Cast.load(context.root / paths.CAST).portraits
    save_tensors(context.root / paths.IDENTITIES, tokens := identity_tokens(portraits, context.params.identity))
    # A block codec reads none, so another image encoder must not retrain it.
    reads_them = context.params.codec_model.reads_identities
    save_tensors(context.root / paths.CODEC_IDENTITIES, tokens if reads_them else {})


def backbone(context: Context) -> None:
    params, weights = context.params, {}
    if params.transformer.is_pretrained:
        source = params.pretrained
        weights = read_backbone(source.model, source.prompt, params.transformer, params.codec_model.channels)
    save_tensors(context.root / paths.BACKBONE, weights)


def bidirectional(context: Context) -> None:
    with training_strategy(context) as strategy:
        if fits(context.root, context.params, context.root / paths.WARM_START):
            save_network(
                context, paths.BIDIRECTIONAL, load_transformer(context, paths.WARM_START / TEACHER_FILE), strategy
            )
            return
        model, params = strategy.place(load_transformer(context, None)), context.params
        objective = Bidirectional(model, _latent_clips(context), params.bidirectional, params.seed)
        train(objective, context.work, context.log, strategy)
        save_network(context, paths.BIDIRECTIONAL, model, strategy)


def causal(context: Context) -> None:
    with training_strategy(context) as strategy:
        model, params = strategy.place(load_transformer(context, paths.BIDIRECTIONAL)), context.params
        clips = _latent_clips(context, params.causal.edges, params.causal.changes)
        objective = Causal(model, clips, params.causal, params.seed)
        train(objective, context.work, context.log, strategy)
        save_network(context, paths.TEACHER, model, strategy)


def distill(context: Context) -> None:
    with training_strategy(context) as strategy:
        teacher, params = load_transformer(context, paths.TEACHER), context.params
        objective = Distillation(teacher, _latent_clips(context), params.distill, params.sampler, params.seed, strategy)
        train(objective, context.work, context.log, strategy)
        save_network(context, paths.STUDENT, objective.student, strategy)
