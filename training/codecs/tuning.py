"""Trains a grid codec's smaller decoder (paper, 3.2.1, stage 3)."""

import torch
from torch import Tensor

from ...models.codecs.grid import GridCodec
from ...models.codecs.interface import VideoCodec
from ..clips import FrameSource
from ..config import DecoderTraining
from ..frame_clips import FrameClips
from ..strategy import Strategy
from .pruning import shrink_decoder
from .reconstruction import Reconstruction
from .run import CodecRun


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


def tune_decoder(codec: VideoCodec, config: DecoderTraining, run: CodecRun) -> VideoCodec:
    """A copy of `codec` with the smaller decoder. A layered one has none."""
    if not isinstance(codec, GridCodec):
        return codec
    pruned = shrink_decoder(codec, config)
    run.train(DecoderTuning(pruned, codec, FrameClips(run.episodes, codec.size), config, run.seed, run.strategy))
    return pruned
