"""Training the sprite codec. Telemetry teaches its encoder where a fighter is, what it does and how hurt it is.

Poses and sprites are learnt from the pixels alone.
"""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional as F

from ....episodes.errors import WanToFightError
from ....models.codecs.parts import look_of
from ....models.codecs.sprites.codec import SpriteCodec
from ....models.codecs.sprites.config import STILL_ONLY
from ....models.codecs.sprites.decoder import Fighters
from ....models.codecs.sprites.placing import put
from ...rng import BatchRng
from ..objective import CodecObjective
from .pose_pairs import Pairs, PosePairs

_CALIBRATION_BATCHES, _JITTER = 64, 1.5
_VISIBLE_CHANGE, _MOST_MOVING_SHARE = 0.05, 0.025
"""In a usual frame, only the gauges may differ from the median one away from the fighters."""
_PIXEL_WEIGHT, _BOX_WEIGHT, _STEADY_WEIGHT, _FACING_WEIGHT, _SATURATION_WEIGHT = 100, 0.003, 0.1, 0.5, 0.05


class SpriteFitting(CodecObjective[SpriteCodec, PosePairs, Pairs]):
    validation_batches = 4

    @torch.no_grad()
    def prepare(self) -> None:
        """Before the first step. The stage starts as the median, and the overlay as what differs most from that."""
        codec, batches = self.codec, list(self._calibration())
        pixels = codec.pixels(torch.cat([pairs.frames[:, 0] for pairs in batches]))
        stage = pixels.cpu().median(dim=0).values.to(pixels.device)
        changes = (pixels - stage).abs().sum(dim=1, keepdim=True)
        window = pixels.new_ones(len(pixels), 1, *codec.config.sprite_size[::-1])
        for places in torch.cat([pairs.places[:, 0] for pairs in batches]).unbind(1):
            changes *= 1 - put(window, places, codec.size)
        if (changes > _VISIBLE_CHANGE).float().mean(dim=(1, 2, 3)).median() > _MOST_MOVING_SHARE:
            raise WanToFightError(f"Bad parameters: {STILL_ONLY}.")
        codec.action_names[: len(self.data.action_names)] = torch.from_numpy(self.data.action_names)
        codec.mean_frame.copy_(stage)
        codec.decoder.stage.copy_(stage)
        furthest = changes.max(dim=0, keepdim=True)
        overlay = pixels.gather(0, furthest.indices.expand(-1, 3, -1, -1)).where(furthest.values > 0, stage)
        codec.decoder.overlay.copy_(overlay[0])

    @torch.no_grad()
    def calibrate(self) -> None:
        """Fix the mean latent, once training is over."""
        read = (self.codec.read(pairs.frames[:, 0], look_of(pairs.identities)) for pairs in self._calibration())
        self.codec.latent_mean += torch.cat([self.codec.pack(fighters) for fighters in read]).mean(dim=(0, 1))

    def load(self, rng: BatchRng, step: int) -> Pairs:
        return self.data.sample(rng, "train")

    def validation_loss(self, rng: BatchRng) -> Tensor:
        pairs = self.data.sample(rng, "validation")
        looks, frames = look_of(pairs.identities), pairs.frames[:, 1]
        return F.mse_loss(self.codec.decoder(self.codec.read(frames, looks), looks), self.codec.pixels(frames))

    def _calibration(self) -> Iterator[Pairs]:
        return (self.data.sample(self.rng(index, "calibrate"), "train") for index in range(_CALIBRATION_BATCHES))

    def loss(self, inputs: Pairs, rng: BatchRng) -> Tensor:
        codec, pairs = self.codec, inputs
        frames, places, actions, health = (part.flatten(0, 1) for part in (pairs.frames, *pairs[2:]))
        looks, pixels = look_of(pairs.identities).repeat_interleave(2, dim=0), codec.pixels(frames)
        moving = pixels - codec.mean_frame

        def noise(like: Tensor) -> Tensor:
            return rng.normal_like(torch.unflatten(like, 0, (-1, 2))).flatten(0, 1)

        with torch.set_grad_enabled(self.whole):
            seen = codec.encoder.describe(moving, looks, places + _JITTER * noise(places), health)
        chosen = F.one_hot(actions, codec.config.actions).float()
        packed = codec.pack(Fighters(places, chosen, health, seen.poses))
        level = self.config.latent_noise * rng.uniform(2, 2, 1).flatten(0, 1)
        # A box's middle moves with every outstretched leg, so the encoder chooses an x that keeps still instead.
        steady = torch.stack([seen.places[..., 0], places[..., 1]], dim=-1)
        drawn = codec.decoder(codec.unpack(packed + level * noise(packed))._replace(places=steady), looks)
        loss = _PIXEL_WEIGHT * F.mse_loss(drawn, pixels)
        if not self.whole:
            return loss
        sighting, (across, down) = codec.encoder.find(moving, looks), (seen.places - places).unbind(-1)
        strides = seen.places[1::2, :, 0] - seen.places[::2, :, 0]
        towards = (places.flip(1) - places)[..., 0].sign()
        return (
            loss
            # Left alone, a pose's numbers freeze at 1 or -1 before rare poses have told left from right.
            + _FACING_WEIGHT * F.mse_loss(seen.poses[..., 0], towards)
            - _SATURATION_WEIGHT * (1.0001 - seen.poses.square()).log().mean()
            + _STEADY_WEIGHT * (strides.abs().mean() + down.abs().mean() + F.l1_loss(sighting.places, places))
            + _BOX_WEIGHT * across.square().mean()
            + F.cross_entropy(seen.actions.flatten(0, 1), actions.flatten())
            + F.binary_cross_entropy_with_logits(sighting.health, (health + 1) / 2)
        )
