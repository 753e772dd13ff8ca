"""The stages that fetch the transformer's backbone and train the teacher."""

from ...models.pretrained import read_backbone
from ...models.weights import load_tensors, save_tensors
from ...training.denoising import Bidirectional, Causal
from ...training.denoising_config import CausalTraining
from ...training.latent_clips import LatentClips
from ...training.latents import LatentIndex
from ...training.loop import train
from ..workspace import paths
from .context import Context
from .networks import load_transformer
from .strategies import save_network, training_strategy
from .warm_start import TEACHER_FILE, fits


def latent_clips(context: Context, config: CausalTraining | None = None) -> LatentClips:
    """With the shares of rare clips that `config` asks for."""
    root, identities = context.root, load_tensors(context.root / paths.IDENTITIES)
    shares = () if config is None else (config.edges, config.changes, config.faults)
    return LatentClips(LatentIndex.read(root / paths.LATENTS), root, identities, *shares)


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
        objective = Bidirectional(model, latent_clips(context), params.bidirectional, params.seed)
        train(objective, context.work, context.log, strategy)
        save_network(context, paths.BIDIRECTIONAL, model, strategy)


def causal(context: Context) -> None:
    with training_strategy(context) as strategy:
        model, params = strategy.place(load_transformer(context, paths.BIDIRECTIONAL)), context.params
        objective = Causal(model, latent_clips(context, params.causal), params.causal, params.seed)
        train(objective, context.work, context.log, strategy)
        save_network(context, paths.TEACHER, model, strategy)
