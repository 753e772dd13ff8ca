"""Training the layered codec, by drawing each frame again from its description."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from ....models.codecs.layered.codec import LayeredCodec, Layers
from ....models.codecs.layered.scenery import bare
from ...rng import BatchRng
from ..objective import CodecObjective
from .frame_pairs import PairSource

_PIXEL_WEIGHT, _STEADY_WEIGHT = 100, 0.3
_MOST_CALIBRATION_BATCHES, _STRAY_SHARE, _SAME_SCENE = 200, 0.005, 0.02


class LayerFitting(CodecObjective[LayeredCodec, PairSource, tuple[Tensor, Tensor]]):
    validation_batches = 4

    def load(self, rng: BatchRng, step: int) -> tuple[Tensor, Tensor]:
        return self.data.sample(rng, "train")

    def validation_loss(self, rng: BatchRng) -> Tensor:
        pairs, looks = self.data.sample(rng, "validation")
        return self._redraw(pairs[:, 1], looks, lambda poses: poses)[0]

    @torch.no_grad()
    def calibrate(self) -> None:
        """Gives the trained codec its bounds on places and scenes."""
        batches = range(min(self.steps, _MOST_CALIBRATION_BATCHES) + 1)
        samples = (self.data.sample(self.rng(batch, "calibration"), "train") for batch in batches)
        described = (self._describe(pairs[:, 1], looks)[2:] for pairs, looks in samples)
        places, _, scenes = map(torch.cat, zip(*described, strict=True))
        shares = places.new_tensor([_STRAY_SHARE, 1 - _STRAY_SHARE])
        corners = self.codec.centred(places).flatten(0, 1).quantile(shares, dim=0)
        self.codec.bounds.fill(
            corners=corners, scenes=torch.unique((scenes / _SAME_SCENE).round(), dim=0) * _SAME_SCENE
        )

    def _describe(self, frames: Tensor, looks: Tensor) -> tuple[Layers, Tensor, Tensor, Tensor, Tensor]:
        covers, thrown = self.codec.covers(layers := self.codec.layers(frames), looks)
        with torch.set_grad_enabled(self.whole and torch.is_grad_enabled()):
            return layers, thrown, *self.codec.describe(layers, covers, thrown)

    def _redraw(self, frames: Tensor, looks: Tensor, shake: Callable[[Tensor], Tensor]) -> tuple[Tensor, Tensor]:
        """The error of all but the gauges and projectiles, and the fighters' places on the stage."""
        layers, thrown, places, poses, scene = self._describe(frames, looks)
        missed = self.codec.draw(layers.backdrops, places, shake(poses), scene, looks) - self.codec.pixels(frames)
        error = (missed.square() * (self.codec.outside_gauges * bare(thrown))).mean()
        return error, places + F.pad(layers.cameras[:, None, None], (0, 1))

    def loss(self, inputs: tuple[Tensor, Tensor], rng: BatchRng) -> Tensor:
        def shake(poses: Tensor) -> Tensor:
            level = self.config.latent_noise * rng.uniform(2, 1, 1)
            return poses + (level * rng.normal_like(torch.unflatten(poses, 0, (-1, 2)))).flatten(0, 1)

        pairs, looks = inputs
        error, places = self._redraw(pairs.flatten(0, 1), looks.repeat_interleave(2, dim=0), shake)
        # The middle of a fighter moves with every outstretched leg, so the encoder chooses a point that keeps still.
        strides = (places[1::2] - places[::2]).abs().mean() * (64 / self.codec.size[0])
        return _PIXEL_WEIGHT * error + _STEADY_WEIGHT * strides
