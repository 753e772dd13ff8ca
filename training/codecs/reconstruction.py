"""Training a codec whose latents are a grid, or only its decoder, to give back the frames."""

from collections.abc import Iterator
from typing import Generic, TypeVar

import torch
from torch import Tensor
from torch.nn import functional as F

from ...models.codecs.grid import GridCodec
from ..clips import FrameSource
from ..config import CodecTraining, DecoderTraining
from ..objective import Objective, Update
from ..optimizers import Optimizer
from ..rng import BatchRng
from ..strategy import Strategy

Grid = TypeVar("Grid", bound=GridCodec)
_CALIBRATION_BATCHES = 32


class Reconstruction(Objective[Tensor], Generic[Grid]):
    """The decoder reads noisy latents, since the transformer's will never be exact."""

    validation_batches = 1

    def __init__(
        self,
        codec: Grid,
        data: FrameSource,
        config: CodecTraining | DecoderTraining,
        seed: int,
        strategy: Strategy | None = None,
    ) -> None:
        """The codec stage trains all of `codec`, and the decoder stage only its decoder."""
        strategy, whole = strategy or Strategy(), isinstance(config, CodecTraining)
        self.codec, self.data, self.config = strategy.move(codec), data, config
        trained = codec if whole else strategy.place(codec.decoder)
        super().__init__("codec" if whole else "decoder", trained, config, seed)
        self.optimizers = {"loss": Optimizer(trained, config)}

    def updates(self, step: int) -> Iterator[Update]:
        yield Update("loss", self.loss)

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
        pixels = self.codec.pixels(inputs)
        codes = self.codes(pixels)
        noise = self.config.latent_noise * rng.uniform(1, 1, 1, 1) * rng.normal_like(codes)
        return F.mse_loss(self.codec.decode_raw(codes + noise), self.target(pixels, codes))

    def validation_loss(self, rng: BatchRng) -> Tensor:
        pixels = self.codec.pixels(self.data.sample(rng, self.config.frames, "validation"))
        return F.mse_loss(self.codec.decode_raw(self.codes(pixels)), pixels)
