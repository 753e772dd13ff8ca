"""Training the codec, and pruning and fine-tuning its decoder (paper, 3.2.1, stage 3)."""

from collections.abc import Iterator
from statistics import fmean
from typing import TypeVar, cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...episodes.header import Split
from ...models.building import new_codec
from ...models.codecs.blocks.codec import BlockCodec
from ...models.codecs.interface import GridCodec, VideoCodec
from ...models.codecs.parts import Residual
from ...models.codecs.wan.decoder import WanDecoder
from ...models.codecs.wan.pruning import prune_into
from ...models.config import CodecConfig
from ..clips import FrameSource
from ..config import CodecTraining, DecoderTraining
from ..objective import Objective, Update
from ..optimizers import Optimizer
from ..rng import BatchRng
from ..strategy import Strategy

AnyCodec = TypeVar("AnyCodec", bound=VideoCodec)
_CALIBRATION_BATCHES = 32
_SCALE_RATE = 0.25
"""How far the latents' scale moves toward a batch's in one step."""


class Reconstruction(Objective):
    """The decoder reads noisy latents, since the transformer's will never be exact."""

    validation_batches = 1

    def __init__(
        self,
        name: str,
        codec: GridCodec,
        trained: nn.Module,
        data: FrameSource,
        config: CodecTraining | DecoderTraining,
        seed: int,
    ) -> None:
        super().__init__(name, trained, config, seed)
        self.codec, self.data, self.config = codec, data, config
        self.optimizers = {"loss": Optimizer(trained, config.optimizer, config.rate)}

    def codes(self, pixels: Tensor) -> Tensor:
        with torch.no_grad():
            return self.codec.codes(pixels)

    def target(self, pixels: Tensor, codes: Tensor) -> Tensor:
        return pixels

    def clips(self, rng: BatchRng, split: Split = "train") -> Tensor:
        return self.data.sample(rng, self.config.frames, split)

    def calibration_clips(self) -> Iterator[Tensor]:
        return (self.clips(self.rng(index, "calibrate")) for index in range(_CALIBRATION_BATCHES))

    def updates(self, step: int) -> Iterator[Update]:
        yield Update("loss", self._loss)

    def _loss(self, rng: BatchRng) -> Tensor:
        pixels = self.codec.centre(self.clips(rng))
        codes = self.codes(pixels)
        noise = self.config.latent_noise * rng.uniform(1, 1, 1, 1) * rng.normal_like(codes)
        return F.mse_loss(self.codec.decode_raw(codes + noise), self.target(pixels, codes))

    def validation_loss(self, rng: BatchRng) -> Tensor:
        pixels = self.codec.centre(self.clips(rng, "validation"))
        return F.mse_loss(self.codec.decode_raw(self.codes(pixels)), pixels)


class CodecFitting(Reconstruction):
    codec: BlockCodec

    def __init__(self, codec: BlockCodec, data: FrameSource, config: CodecTraining, seed: int) -> None:
        super().__init__("codec", codec, codec, data, config, seed)
        self._powers: list[float] = []
        # The median leaves the fighters out, so a still stage costs the networks nothing.
        codec.mean_frame.copy_(
            torch.cat([clips[:, 0] for clips in self.calibration_clips()]).float().median(dim=0).values
        )

    def updates(self, step: int) -> Iterator[Update]:
        """The latents' scale follows earlier steps' batches, since one part of a batch cannot know the rest's power."""
        if step == 0:
            self._measure_scale()
        self._powers.clear()
        yield from super().updates(step)
        scale = self.codec.latent_scale
        scale.lerp_(scale.new_tensor(fmean(self._powers) ** 0.5), _SCALE_RATE)

    def codes(self, pixels: Tensor) -> Tensor:
        # At unit power, the encoder cannot outgrow the noise. The second factor is 1, and cancels the gradient toward
        # a larger scale, as in Ioffe's batch renormalisation with each clip as its own batch.
        raw = self.codec.encode_raw(pixels)
        power = raw.square().mean(dim=(1, 2, 3, 4), keepdim=True)
        self._powers.extend(power.detach().flatten().tolist())
        return raw / self.codec.latent_scale * (power.detach() / power).sqrt()

    @torch.no_grad()
    def _measure_scale(self) -> Tensor:
        """Also gives the raw codes that it was measured on."""
        raw = torch.cat([self.codec.encode_raw(self.codec.centre(clips)) for clips in self.calibration_clips()])
        self.codec.latent_scale.copy_(raw.square().mean().sqrt())
        return raw

    @torch.no_grad()
    def calibrate(self) -> None:
        """Fix the latents' scale and mean image, once training is over."""
        raw = self._measure_scale()
        self.codec.latent_mean.copy_(raw.mean(dim=(0, 1)) / self.codec.latent_scale)


class DecoderTuning(Reconstruction):
    """Trains `self.codec`, a copy of `codec` with a smaller decoder. The encoder stays frozen.

    A pruned decoder is fine-tuned on the game's frames. The light one starts afresh, and learns Wan's decoder's output.
    """

    def __init__(
        self, codec: GridCodec, data: FrameSource, config: DecoderTraining, seed: int, strategy: Strategy | None = None
    ) -> None:
        strategy, small = strategy or Strategy(), shrink_decoder(codec, config)
        super().__init__("decoder", small, strategy.place(small.to(strategy.device).decoder), data, config, seed)
        self.teacher = codec.to(strategy.device) if config.kind == "light" else None

    @torch.no_grad()
    def target(self, pixels: Tensor, codes: Tensor) -> Tensor:
        return pixels if self.teacher is None else self.teacher.decode_raw(codes).clamp(-1, 1)


def shrunk_config(codec: CodecConfig, config: DecoderTraining) -> CodecConfig:
    if config.kind == "light":
        return codec.model_copy(update={"kind": "wan_light", "decoder_hidden": config.light_width})
    return codec.model_copy(update={"decoder_hidden": max(round(codec.decoder_hidden * config.keep), 1)})


def shrink_decoder(codec: AnyCodec, config: DecoderTraining) -> AnyCodec:
    """A copy with the same encoder, and a decoder that is pruned or, for the light one, new."""
    small = new_codec(shrunk_config(codec.config, config), codec.size).to(codec.device)
    small.load_state_dict(
        {name: own for name, own in codec.state_dict().items() if not name.startswith("decoder.")}, False
    )
    if isinstance(small.decoder, WanDecoder) and isinstance(codec.decoder, WanDecoder):
        prune_into(small.decoder, codec.decoder)
    elif codec.config.kind in ("layered", "small", "sprites"):
        small.decoder.load_state_dict(_pruned_weights(codec.decoder, small.config.decoder_hidden))
    return cast(AnyCodec, small)


def _pruned_weights(decoder: nn.Module, hidden: int) -> dict[str, Tensor]:
    """Each block keeps the `hidden` channels with the largest weights."""
    weights = decoder.state_dict()
    for name, block in decoder.named_modules():
        if isinstance(block, Residual):
            importance = block.expand.weight.flatten(1).norm(dim=1) * block.project.weight.flatten(1).norm(dim=0)
            kept = importance.topk(hidden).indices.sort().values
            weights[f"{name}.expand.weight"] = block.expand.weight[kept]
            weights[f"{name}.expand.bias"] = weights[f"{name}.expand.bias"][kept]
            weights[f"{name}.project.weight"] = block.project.weight[:, kept]
    return weights
