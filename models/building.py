"""Builds the networks that a config describes, and chooses the precision that a device plays in."""

from collections.abc import Callable

import torch

from ..episodes.frames import Size
from ..episodes.keys import PLAYERS
from .codecs.blocks.codec import BlockCodec
from .codecs.interface import VideoCodec
from .codecs.layered.codec import LayeredCodec
from .codecs.sprites.codec import SpriteCodec
from .codecs.wan.codec import WanCodec
from .config import CodecConfig, TransformerConfig
from .streaming import Streamer
from .transformer import Transformer

_CODECS: dict[str, Callable[[CodecConfig, Size], VideoCodec]] = {
    "layered": LayeredCodec,
    "small": BlockCodec,
    "sprites": SpriteCodec,
    "wan": WanCodec,
    "wan_light": WanCodec,
}


def new_codec(config: CodecConfig, size: Size) -> VideoCodec:
    return _CODECS[config.kind](config, size)


def new_transformer(config: TransformerConfig, codec: CodecConfig, size: Size, identity_width: int) -> Transformer:
    grid = codec.cells(size, config.patch)
    if codec.kind == "layered":
        return Transformer(config, size, codec.channels, identity_width, grid=(1, PLAYERS), pose_width=codec.pose_width)
    return Transformer(config, size, codec.channels, identity_width, grid=grid)


def for_play(streamer: Streamer, device: torch.device) -> Streamer:
    """Moves its networks to `device`. On CUDA, Wan's transformer and decoder become bfloat16."""
    dtype = torch.bfloat16 if device.type == "cuda" and streamer.transformer.wan else torch.float32
    streamer.transformer.to(device, dtype)
    streamer.codec.to(device)
    if isinstance(streamer.codec, WanCodec):
        streamer.codec.decoder.to(dtype)
    return streamer
