"""The stages that train the codec, and encode the episodes with it."""

from pathlib import Path

import torch

from ...episodes.dataset import Manifest, in_lockstep
from ...episodes.stored import short_hash, tree_hash
from ...models.codecs.building import new_codec
from ...models.codecs.config import CodecConfig
from ...models.codecs.interface import VideoCodec
from ...models.codecs.wan.codec import WanCodec
from ...models.codecs.wan.pretrained import read_vae
from ...models.weights import load_tensors, load_weights, save_tensors
from ...training.codecs.overlay import fit_overlay
from ...training.codecs.recipes import fit_codec
from ...training.codecs.run import CodecRun
from ...training.latents import encode_episodes
from ...training.strategy import Strategy
from ..data.pinned import Pinned
from ..workspace import paths
from .context import Context
from .strategies import training_strategy


def codec_run(context: Context, strategy: Strategy) -> CodecRun:
    root, params = context.root, context.params
    episodes, identities = Pinned.read(root / paths.PINNED).episodes(root), load_tensors(root / paths.CODEC_IDENTITIES)
    outputs = context.work, context.log, root / paths.CODEC_SHEET
    return CodecRun(episodes, identities, params.codec.memory_gb, params.seed, strategy, *outputs)


def codec(context: Context) -> None:
    model, params = load_codec(context, None), context.params
    if (context.root / paths.START_CODEC).exists():
        load_weights(model, context.root / paths.START_CODEC)
    elif isinstance(model, WanCodec):
        unlearnt = {} if model.displays is None else model.displays.state_dict(prefix="displays.")
        model.load_state_dict(read_vae(params.pretrained.model, model.config) | unlearnt)
        fit_overlay(model, codec_run(context, Strategy(params.cluster)))
    else:
        fit_codec(model, params.codec, codec_run(context, Strategy(params.cluster)))
    save_tensors(context.root / paths.CODEC, model.state_dict())


def latents(context: Context) -> None:
    root, model = context.root, load_codec(context, paths.CODEC)
    stride = model.clip_stride or context.params.bidirectional.frames - 1
    version = short_hash(tree_hash(root / paths.CODEC), tree_hash(root / paths.CODE / "latents"), model.size, stride)
    episodes, folder = in_lockstep(Manifest.read(root / paths.DATASET).episodes(root)), paths.ENCODED / version
    with training_strategy(context) as strategy:
        portraits = load_tensors(root / paths.CODEC_IDENTITIES)
        index = encode_episodes(
            episodes, model.to(strategy.device), root, folder.as_posix(), stride, strategy, portraits
        )
        if strategy.is_main:
            index.write(root / paths.LATENTS)


def load_codec(context: Context, weights: Path | None, config: CodecConfig | None = None) -> VideoCodec:
    """On the CPU. With `weights` None, a new one. `config` stands in for the parameters' `codec_model`."""
    params = context.params
    torch.manual_seed(params.seed)
    model = new_codec(config or params.codec_model, params.game.size)
    if weights is not None:
        load_weights(model, context.root / weights)
    return model
