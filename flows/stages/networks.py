"""Loads the networks that an engine is made of."""

from pathlib import Path

import torch

from ...models.building import new_transformer
from ...models.codecs.interface import VideoCodec
from ...models.identity import identity_width
from ...models.pretrained import adopt_backbone
from ...models.transformer import Transformer
from ...models.weights import load_tensors, load_weights
from ...training.adapters import with_adapters
from ...training.codecs.pruning import shrunk_config
from ..workspace import paths
from .context import Context
from .encoding import load_codec


def load_pruned_codec(context: Context) -> VideoCodec:
    return load_codec(context, paths.PRUNED_CODEC, shrunk_config(context.params.codec_model, context.params.decoder))


def load_transformer(context: Context, weights: Path | None) -> Transformer:
    """On the CPU. With `weights` None, as it is before stage 1."""
    params, width = context.params, identity_width(load_tensors(context.root / paths.IDENTITIES))
    torch.manual_seed(params.seed)
    model = new_transformer(params.transformer, params.codec_model, params.game.size, width)
    if weights is not None:
        load_weights(with_adapters(model, params.bidirectional.lora_rank), context.root / weights)
        return model
    torch.manual_seed(params.seed)
    if model.config.is_pretrained:
        adopt_backbone(model, load_tensors(context.root / paths.BACKBONE))
    model.tokens.adopt(load_tensors(context.root / paths.CODEC))
    return with_adapters(model, params.bidirectional.lora_rank)
