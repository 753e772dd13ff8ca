"""Training a codec whose latents are a grid, or only its decoder, to give back the frames."""

from collections.abc import Iterator
from typing import TypeVar

import torch
from torch import Tensor
from torch.nn import functional as F

from ...models.codecs.interface import GridCodec
from ..clips import FrameSource
from ..config import DecoderTraining
from ..frame_clips import FrameClips
from ..rng import BatchRng
from ..strategy import Strategy
from .objective import CodecObjective, CodecRun
from .pruning import shrink_decoder

Grid = TypeVar("Grid", bound=GridCodec)
_CALIBRATION_BATCHES = 32


class Reconstruction(CodecObjective[Grid, FrameSource, Tensor]):
    """The decoder reads noisy latents, since the transformer's will never be exact."""

    validation_batches = 1

    def codes(self, pixels: Tensor) -> Tensor:
        with torch.no_grad():
            return self.codec.codes(pixels)

    def target(self, pixels: Tensor, codes: Tensor) -> Tensor:
        return pixels

    def load(self, rng: BatchRng, step: int) -> Tensor:
        return self.data.sample(rng, self.config.frames, "train")

    def calibration_clips(self) -> Iterator[Tensor]:
        return (self.load(self.rng(index, "calibrate"), 0) for index in range(_CALIBRATION_BATCHES))

    def loss(self, inputs: Tensor, rng: BatchRng) -> Tensor:
        pixels = self.codec.centre(inputs)
        codes = self.codes(pixels)
        noise = self.config.latent_noise * rng.uniform(1, 1, 1, 1) * rng.normal_like(codes)
        return F.mse_loss(self.codec.decode_raw(codes + noise), self.target(pixels, codes))

    def validation_loss(self, rng: BatchRng) -> Tensor:
        pixels = self.codec.centre(self.data.sample(rng, self.config.frames, "validation"))
        return F.mse_loss(self.codec.decode_raw(self.codes(pixels)), pixels)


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
