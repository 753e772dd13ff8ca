"""Builds the transformer that a config describes, and chooses the precision that a device plays in."""

import torch

from ..episodes.frames import Size
from .codecs.config import CodecConfig, GridCodecConfig
from .codecs.layered.config import LayeredConfig
from .codecs.layered.tokens import LayerTokens
from .codecs.overlay_tokens import OverlayTokens
from .codecs.wan.codec import WanCodec
from .streaming import Streamer
from .tokens import PatchTokens
from .transformer import Transformer
from .transformer_config import TransformerConfig


def new_transformer(config: TransformerConfig, codec: CodecConfig, size: Size, identity_width: int) -> Transformer:
    grid = codec.cells(size, config.patch)
    if isinstance(codec, LayeredConfig):
        return Transformer(config, LayerTokens(codec, size, config.width), identity_width)
    if isinstance(codec, GridCodecConfig) and codec.displays:
        return Transformer(config, OverlayTokens(config, codec, size), identity_width)
    return Transformer(config, PatchTokens(config, codec.channels, grid), identity_width)


def for_play(streamer: Streamer, device: torch.device) -> Streamer:
    """Moves its networks to `device`. On CUDA, Wan's transformer and decoder become bfloat16."""
    dtype = torch.bfloat16 if device.type == "cuda" and streamer.transformer.config.is_pretrained else torch.float32
    streamer.transformer.to(device).narrow(dtype)
    streamer.codec.to(device)
    if isinstance(streamer.codec, WanCodec):
        streamer.codec.decoder.to(dtype)
    return streamer
