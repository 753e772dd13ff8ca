"""The stages that train the networks and pack the engine. None of them runs the game."""

from pathlib import Path

import torch

from ...episodes.cast import Cast
from ...episodes.dataset import Manifest
from ...episodes.stored import remove, short_hash, tree_hash
from ...models.bundle import Bundle, identity_width
from ...models.codec import Codec
from ...models.identity import identity_tokens
from ...models.streaming import Streamer
from ...models.transformer import Transformer
from ...models.weights import best_device, load_tensors, load_weights, save_tensors
from ...policy.model import Policy
from ...training.denoising import Bidirectional, Causal
from ...training.distillation import Distillation
from ...training.frame_clips import FrameClips
from ...training.latent_clips import LatentClips, LatentIndex, encode_episodes
from ...training.loop import train
from ...training.reconstruction import CodecFitting, DecoderTuning, pruned_config
from .. import paths
from .context import Context
from .pinning import Pinned


def load_codec(context: Context, weights: Path | None) -> Codec:
    """With `weights` None, a new one."""
    params = context.params
    torch.manual_seed(params.seed)
    config = (
        pruned_config(params.codec_model, params.decoder.keep) if weights == paths.PRUNED_CODEC else params.codec_model
    )
    model = Codec(config, params.game.size)
    if weights is not None:
        load_weights(model, context.root / weights)
    return model.to(best_device())


def load_transformer(context: Context, weights: Path | None) -> Transformer:
    """With `weights` None, a new one."""
    params, width = context.params, identity_width(load_tensors(context.root / paths.IDENTITIES))
    torch.manual_seed(params.seed)
    model = Transformer(params.transformer, params.game.size, params.codec_model.channels, width)
    if weights is not None:
        load_weights(model, context.root / weights)
    return model.to(best_device())


def _frame_clips(context: Context) -> FrameClips:
    return FrameClips(Pinned.read(context.root / paths.PINNED).episodes(context.root), context.params.game.size)


def _latent_clips(context: Context) -> LatentClips:
    root = context.root
    return LatentClips(LatentIndex.read(root / paths.LATENTS), root, load_tensors(root / paths.IDENTITIES))


def identities(context: Context) -> None:
    portraits = Cast.load(context.root / paths.CAST).portraits
    save_tensors(context.root / paths.IDENTITIES, identity_tokens(portraits, context.params.identity))


def codec(context: Context) -> None:
    objective = CodecFitting(
        load_codec(context, None), _frame_clips(context), context.params.codec, context.params.seed
    )
    train(objective, context.work, context.log)
    objective.calibrate()
    save_tensors(context.root / paths.CODEC, objective.codec.state_dict())


def latents(context: Context) -> None:
    root = context.root
    folder = (
        paths.WORK / "encoded" / short_hash(tree_hash(root / paths.CODEC), tree_hash(root / paths.CODE / "training"))
    )
    episodes = Manifest.read(root / paths.DATASET).episodes(root)
    encode_episodes(episodes, load_codec(context, paths.CODEC), root, folder.as_posix()).write(root / paths.LATENTS)


def bidirectional(context: Context) -> None:
    model, params = load_transformer(context, None), context.params
    train(Bidirectional(model, _latent_clips(context), params.bidirectional, params.seed), context.work, context.log)
    save_tensors(context.root / paths.BIDIRECTIONAL, model.state_dict())


def causal(context: Context) -> None:
    model, params = load_transformer(context, paths.BIDIRECTIONAL), context.params
    train(Causal(model, _latent_clips(context), params.causal, params.seed), context.work, context.log)
    save_tensors(context.root / paths.TEACHER, model.state_dict())


def distill(context: Context) -> None:
    teacher, params = load_transformer(context, paths.TEACHER), context.params
    objective = Distillation(teacher, _latent_clips(context), params.distill, params.sampler, params.seed)
    train(objective, context.work, context.log)
    save_tensors(context.root / paths.STUDENT, objective.student.state_dict())


def decoder(context: Context) -> None:
    params = context.params
    objective = DecoderTuning(load_codec(context, paths.CODEC), _frame_clips(context), params.decoder, params.seed)
    train(objective, context.work, context.log)
    save_tensors(context.root / paths.PRUNED_CODEC, objective.codec.state_dict())


def engine(context: Context) -> None:
    root = context.root
    streamer = Streamer(
        load_codec(context, paths.PRUNED_CODEC), load_transformer(context, paths.STUDENT), context.params.sampler
    )
    bundle = Bundle(
        streamer,
        Manifest.read(root / paths.DATASET).version,
        load_tensors(root / paths.IDENTITIES),
        Cast.load(root / paths.CAST),
        Policy.load(root / paths.POLICY),
    )
    remove(root / paths.ENGINE)
    bundle.save(root / paths.ENGINE)
