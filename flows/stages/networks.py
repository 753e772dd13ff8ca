"""Loads and saves a stage's networks, and joins the processes that train them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import torch
from torch import nn

from ...models.building import new_codec, new_transformer
from ...models.codecs.config import CodecConfig
from ...models.codecs.interface import VideoCodec
from ...models.codecs.layered.codec import LayeredCodec
from ...models.codecs.layered.config import LayeredConfig
from ...models.identity import identity_width
from ...models.pretrained import adopt_backbone
from ...models.transformer import Transformer
from ...models.weights import load_tensors, load_weights, save_tensors
from ...training.codecs.pruning import shrunk_config
from ...training.strategy import Strategy
from ..workspace import paths
from .cluster import under_torchrun
from .context import Context


def load_codec(context: Context, weights: Path | None, config: CodecConfig | None = None) -> VideoCodec:
    """On the CPU. With `weights` None, a new one. `config` stands in for the parameters' `codec_model`."""
    params = context.params
    torch.manual_seed(params.seed)
    model = new_codec(config or params.codec_model, params.game.size)
    if weights is not None:
        load_weights(model, context.root / weights)
    return model


def load_pruned_codec(context: Context) -> VideoCodec:
    return load_codec(context, paths.PRUNED_CODEC, shrunk_config(context.params.codec_model, context.params.decoder))


def load_transformer(context: Context, weights: Path | None) -> Transformer:
    """On the CPU. With `weights` None, as it is before stage 1."""
    params, width = context.params, identity_width(load_tensors(context.root / paths.IDENTITIES))
    torch.manual_seed(params.seed)
    model = new_transformer(params.transformer, params.codec_model, params.game.size, width)
    if weights is not None:
        load_weights(model, context.root / weights)
    elif model.layers is not None:
        torch.manual_seed(params.seed)
        codec = LayeredCodec(cast(LayeredConfig, params.codec_model), params.game.size)
        load_weights(codec, context.root / paths.CODEC)
        model.layers.adopt(codec)
    elif model.config.is_pretrained:
        adopt_backbone(model, load_tensors(context.root / paths.BACKBONE))
    return model


@contextmanager
def training_strategy(context: Context) -> Iterator[Strategy]:
    if under_torchrun():
        from ...training.sharding import joined

        with joined(context.params.cluster) as cluster:
            yield cluster
    else:
        yield Strategy(context.params.cluster)


def save_network(context: Context, path: Path, network: nn.Module, strategy: Strategy) -> None:
    weights = strategy.weights(network)
    if strategy.is_main:
        save_tensors(context.root / path, weights)
    strategy.barrier()
