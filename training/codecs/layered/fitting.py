"""Training the layered codec, by drawing each frame again from its description."""

import torch
from torch import Tensor

from ....models.codecs.layered.codec import LayeredCodec
from ...rng import BatchRng
from ..objective import CodecObjective
from .frame_pairs import PairSource

_PIXEL_WEIGHT, _STEADY_WEIGHT = 100, 0.3
_MOST_CALIBRATION_BATCHES, _STRAY_SHARE = 200, 0.005


class LayerFitting(CodecObjective[LayeredCodec, PairSource, tuple[Tensor, Tensor]]):
    validation_batches = 4

    def load(self, rng: BatchRng, step: int) -> tuple[Tensor, Tensor]:
        return self.data.sample(rng, "train")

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

    def loss(self, inputs: tuple[Tensor, Tensor], rng: BatchRng) -> Tensor:
        pairs, looks = inputs
        frames, looks = pairs.flatten(0, 1), looks.repeat_interleave(2, dim=0)
        with torch.set_grad_enabled(self.whole):
            places, poses, scene = self.codec.describe(frames, looks)
        level = self.config.latent_noise * rng.uniform(2, 1, 1)
        noise = level * rng.normal_like(torch.unflatten(poses, 0, (-1, 2)))
        error = self._error(frames, looks, places, poses + noise.flatten(0, 1), scene)
        # The middle of a fighter moves with every outstretched leg, so the encoder chooses a point that keeps still.
        strides = (places[1::2] - places[::2]).abs().mean() * (64 / self.codec.size[0])
        return _PIXEL_WEIGHT * error + _STEADY_WEIGHT * strides
