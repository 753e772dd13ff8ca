"""Builds the networks that a config describes, and chooses the precision that a device plays in."""

from collections.abc import Callable
from typing import Any

import torch

from ..episodes.frames import Size
from ..episodes.keys import PLAYERS
from .codecs.blocks.codec import BlockCodec
from .codecs.blocks.config import BlockConfig
from .codecs.config import CodecConfig
from .codecs.interface import VideoCodec
from .codecs.layered.codec import LayeredCodec
from .codecs.layered.config import GraphsOnlyConfig, LayeredConfig
from .codecs.layered.tokens import LayerTokens
from .codecs.sprites.codec import SpriteCodec
from .codecs.sprites.config import SpriteConfig
from .codecs.wan.codec import WanCodec
from .codecs.wan.config import WanConfig
from .config import TransformerConfig
from .streaming import Streamer
from .transformer import Transformer

_CODECS: dict[type[CodecConfig], Callable[[Any, Size], VideoCodec]] = {
    BlockConfig: BlockCodec,
    LayeredConfig: LayeredCodec,
    SpriteConfig: SpriteCodec,
    WanConfig: WanCodec,
}


def new_codec(config: CodecConfig, size: Size) -> VideoCodec:
    if isinstance(config, GraphsOnlyConfig):
        raise config.refusal()
    return _CODECS[type(config)](config, size)


def new_transformer(config: TransformerConfig, codec: CodecConfig, size: Size, identity_width: int) -> Transformer:
    grid = codec.cells(size, config.patch)
    if isinstance(codec, LayeredConfig):
        layers = LayerTokens(codec, size, config.width)
        return Transformer(config, size, codec.channels, identity_width, grid=(1, PLAYERS), layers=layers)
    return Transformer(config, size, codec.channels, identity_width, grid=grid)


def for_play(streamer: Streamer, device: torch.device) -> Streamer:
    """Moves its networks to `device`. On CUDA, Wan's transformer and decoder become bfloat16."""
    dtype = torch.bfloat16 if device.type == "cuda" and streamer.transformer.config.is_pretrained else torch.float32
    streamer.transformer.to(device).narrow(dtype)
    streamer.codec.to(device)
    if isinstance(streamer.codec, WanCodec):
        streamer.codec.decoder.to(dtype)
    return streamer
