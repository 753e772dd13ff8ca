"""Trains each kind of codec's smaller decoder (paper, 3.2.1, stage 3)."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ...models.codecs.grid import GridCodec
from ...models.codecs.interface import VideoCodec
from ...models.codecs.layered.codec import LayeredCodec
from ...models.codecs.sprites.codec import SpriteCodec
from ..clips import FrameSource
from ..config import DecoderTraining
from ..frame_clips import FrameClips
from ..strategy import Strategy
from .objective import CodecRun
from .pruning import shrink_decoder
from .reconstruction import Reconstruction
from .sprites.recipe import sprite_objective


class DecoderTuning(Reconstruction[GridCodec]):
    """Trains the decoder of `pruned`, a copy of `codec` with a smaller one. The encoder stays frozen.

    A pruned decoder is fine-tuned on the game's frames. The light one starts afresh, and learns Wan's decoder's output.
    """

    def __init__(
        self,
        pruned: GridCodec,
        codec: GridCodec,
        data: FrameSource,
        config: DecoderTraining,
        seed: int,
        strategy: Strategy | None = None,
    ) -> None:
        super().__init__(pruned, data, config, seed, strategy)
        self.teacher = (strategy or Strategy()).move(codec) if config.kind == "light" else None
        self.mixed_precision = not codec.config.is_light

    @torch.no_grad()
    def codes(self, pixels: Tensor) -> Tensor:
        return super().codes(pixels).float()

    @torch.no_grad()
    def target(self, pixels: Tensor, codes: Tensor) -> Tensor:
        return pixels if self.teacher is None else self.teacher.decode_raw(codes).clamp(-1, 1)


def tune_grid_decoder(codec: GridCodec, config: DecoderTraining, run: CodecRun) -> GridCodec:
    pruned = shrink_decoder(codec, config)
    run.train(DecoderTuning(pruned, codec, FrameClips(run.episodes, codec.size), config, run.seed, run.strategy))
    return pruned


def tune_sprite_decoder(codec: SpriteCodec, config: DecoderTraining, run: CodecRun) -> SpriteCodec:
    run.train(objective := sprite_objective(shrink_decoder(codec, config), config, run))
    return objective.codec


_TUNE: dict[type[VideoCodec], Callable[[Any, DecoderTraining, CodecRun], VideoCodec]] = {
    LayeredCodec: lambda codec, *_: codec,
    SpriteCodec: tune_sprite_decoder,
}


def tune_decoder(codec: VideoCodec, config: DecoderTraining, run: CodecRun) -> VideoCodec:
    """A copy of `codec` with the smaller decoder."""
    return _TUNE.get(type(codec), tune_grid_decoder)(codec, config, run)
