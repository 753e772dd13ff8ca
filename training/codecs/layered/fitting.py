"""Training the layered codec, by drawing each frame again from its description."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from ....models.codecs.layered.codec import LayeredCodec
from ...config import CodecTraining, DecoderTraining
from ...objective import Objective, Update
from ...optimizers import Optimizer
from ...rng import BatchRng
from .frame_pairs import FramePairs

_PIXEL_WEIGHT, _STEADY_WEIGHT = 100, 0.3
_MOST_CALIBRATION_BATCHES, _STRAY_SHARE = 200, 0.005


class LayerFitting(Objective):
    """`trained` is the codec, or its decoder alone."""

    validation_batches = 4

    def __init__(
        self,
        name: str,
        codec: LayeredCodec,
        trained: nn.Module,
        data: FramePairs,
        config: CodecTraining | DecoderTraining,
        seed: int,
    ) -> None:
        super().__init__(name, trained, config, seed)
        self.codec, self.data, self.config = codec, data, config
        self.optimizers = {"loss": Optimizer(trained, config.optimizer, config.rate)}

    def updates(self, step: int) -> Iterator[Update]:
        yield Update("loss", self._loss)

    def validation_loss(self, rng: BatchRng) -> Tensor:
        pairs, looks = self.data.sample(rng, "validation")
        return self._error(pairs[:, 1], looks, *self.codec.describe(pairs[:, 1], looks))

    @torch.no_grad()
    def calibrate(self) -> None:
        """Gives the trained codec its bounds on places and scenes."""
        batches = range(min(self.steps, _MOST_CALIBRATION_BATCHES) + 1)
        samples = (self.data.sample(self.rng(batch, "calibration"), "train") for batch in batches)
        described = (self.codec.describe(pairs[:, 1], looks) for pairs, looks in samples)
        places, _, scenes = map(torch.cat, zip(*described, strict=True))
        shares = places.new_tensor([_STRAY_SHARE, 1 - _STRAY_SHARE])
        corners = self.codec.centred(places).flatten(0, 1).quantile(shares, dim=0)
        self.codec.bounds.fill(corners=corners, scenes=scenes)

    def _error(self, frames: Tensor, looks: Tensor, places: Tensor, poses: Tensor, scene: Tensor) -> Tensor:
        codec = self.codec
        drawn = codec.draw(places, poses, scene, looks)
        return ((drawn - codec.pixels(frames)).square() * codec.outside_gauges).mean()

    def _loss(self, rng: BatchRng) -> Tensor:
        pairs, looks = self.data.sample(rng, "train")
        frames, looks = pairs.flatten(0, 1), looks.repeat_interleave(2, dim=0)
        with torch.set_grad_enabled(self.trained is self.codec):
            places, poses, scene = self.codec.describe(frames, looks)
        level = self.config.latent_noise * rng.uniform(2, 1, 1)
        noise = level * rng.normal_like(torch.unflatten(poses, 0, (-1, 2)))
        error = self._error(frames, looks, places, poses + noise.flatten(0, 1), scene)
        # The middle of a fighter moves with every outstretched leg, so the encoder chooses a point that keeps still.
        strides = (places[1::2] - places[::2]).abs().mean() * (64 / self.codec.size[0])
        return _PIXEL_WEIGHT * error + _STEADY_WEIGHT * strides
