"""Chooses the class of codec, and the precision that a device plays in."""

import torch

from ..episodes.frames import Size
from .codec import Codec
from .config import CodecConfig
from .streaming import Streamer
from .video_codec import VideoCodec
from .wan.vae import WanCodec


def new_codec(config: CodecConfig, size: Size) -> VideoCodec:
    return (Codec if config.kind == "small" else WanCodec)(config, size)


def for_play(streamer: Streamer, device: torch.device) -> Streamer:
    """Moves its networks to `device`. On CUDA, Wan's transformer and decoder become bfloat16."""
    dtype = torch.bfloat16 if device.type == "cuda" and streamer.transformer.wan else torch.float32
    streamer.transformer.to(device, dtype)
    streamer.codec.to(device)
    if isinstance(streamer.codec, WanCodec):
        streamer.codec.decoder.to(dtype)
    return streamer
