"""Builds the networks that a config describes, and chooses the precision that a device plays in."""

import torch

from ..episodes.frames import Size
from .codec import Codec
from .config import CodecConfig, TransformerConfig
from .sprites.codec import SpriteCodec
from .streaming import Streamer
from .transformer import Transformer
from .video_codec import VideoCodec
from .wan.vae import WanCodec


def new_codec(config: CodecConfig, size: Size) -> VideoCodec:
    if config.kind == "sprites":
        return SpriteCodec(config, size)
    return (Codec if config.kind == "small" else WanCodec)(config, size)


def new_transformer(config: TransformerConfig, codec: CodecConfig, size: Size, identity_width: int) -> Transformer:
    return Transformer(config, size, codec.channels, identity_width, grid=codec.cells(size, config.patch))


def for_play(streamer: Streamer, device: torch.device) -> Streamer:
    """Moves its networks to `device`. On CUDA, Wan's transformer and decoder become bfloat16."""
    dtype = torch.bfloat16 if device.type == "cuda" and streamer.transformer.wan else torch.float32
    streamer.transformer.to(device, dtype)
    streamer.codec.to(device)
    if isinstance(streamer.codec, WanCodec):
        streamer.codec.decoder.to(dtype)
    return streamer
