"""Builds the codec that a config describes."""

from collections.abc import Callable
from typing import Any

from ...episodes.frames import Size
from .blocks.codec import BlockCodec
from .blocks.config import BlockConfig
from .config import CodecConfig
from .interface import VideoCodec
from .layered.codec import LayeredCodec
from .layered.config import GraphsOnlyConfig, LayeredConfig
from .sprites.codec import SpriteCodec
from .sprites.config import SpriteConfig
from .wan.codec import WanCodec
from .wan.config import WanConfig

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
