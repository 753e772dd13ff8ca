"""How each kind of codec is trained, and how it encodes an episode."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ...episodes.episode import Episode
from ...models.codecs.blocks.codec import BlockCodec
from ...models.codecs.interface import VideoCodec
from ...models.codecs.layered.codec import LayeredCodec
from ..config import CodecTraining
from .blocks.fitting import fit_blocks
from .encoding import encode_from_pixels
from .layered.recipe import describe_frames, fit_layered
from .run import CodecRun

_FIT: dict[type[VideoCodec], Callable[[Any, CodecTraining, CodecRun], None]] = {
    BlockCodec: fit_blocks,
    LayeredCodec: fit_layered,
}


def fit_codec(codec: VideoCodec, config: CodecTraining, run: CodecRun) -> None:
    """Any but Wan's, which is pretrained."""
    _FIT[type(codec)](codec, config, run)


@torch.inference_mode()
def encode_episode(episode: Episode, codec: VideoCodec, players: Tensor, stride: int) -> dict[str, Tensor]:
    """The tensors of its file of latents."""
    if isinstance(codec, LayeredCodec):
        return describe_frames(episode, codec, players, stride)
    return encode_from_pixels(episode, codec, players, stride)
