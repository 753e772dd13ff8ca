"""Training the codec, and pruning and fine-tuning its decoder (paper, 3.2.1, stage 3)."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..episodes.episode import Split
from ..models.codec import Codec, Residual
from ..models.config import CodecConfig
from .config import CodecTraining, DecoderTraining
from .draws import Draws
from .frame_clips import FrameClips
from .objective import Objective, Update
from .optimizers import Optimizer

_CALIBRATION_BATCHES = 32


class Reconstruction(Objective):
    """The decoder reads noisy latents, since the transformer's will never be exact."""

    def __init__(
        self,
        name: str,
        codec: Codec,
        trained: nn.Module,
        data: FrameClips,
        config: CodecTraining | DecoderTraining,
        seed: int,
    ) -> None:
        super().__init__(name, trained, config, seed)
        self.codec, self.data, self.config = codec, data, config
        self.optimizers = {"loss": Optimizer(trained.parameters(), config.optimizer, config.rate)}

    def codes(self, pixels: Tensor) -> Tensor:
        with torch.no_grad():
            return self.codec.encode_raw(pixels) / self.codec.latent_scale

    def clips(self, draws: Draws, split: Split = "train") -> Tensor:
        return self.data.sample(draws, self.config.frames, split)

    def calibration_clips(self) -> Iterator[Tensor]:
        return (self.clips(self.draws(index, "calibrate")) for index in range(_CALIBRATION_BATCHES))

    def updates(self, step: int) -> Iterator[Update]:
        yield Update("loss", self._loss)

    def _loss(self, draws: Draws) -> Tensor:
        pixels = self.codec.centre(self.clips(draws))
        codes = self.codes(pixels)
        noise = self.config.latent_noise * draws.uniform(1, 1, 1, 1) * draws.normal_like(codes)
        return F.mse_loss(self.codec.decode_raw(codes + noise), pixels)

    @torch.no_grad()
    def validate(self) -> dict[str, float]:
        pixels = self.codec.centre(self.clips(self.draws(0, "validate"), "validation"))
        return {"validation_loss": float(F.mse_loss(self.codec.decode_raw(self.codes(pixels)), pixels))}


class CodecFitting(Reconstruction):
    def __init__(self, codec: Codec, data: FrameClips, config: CodecTraining, seed: int) -> None:
        super().__init__("codec", codec, codec, data, config, seed)
        # The median leaves the fighters out, so a still stage costs the networks nothing.
        codec.mean_frame.copy_(
            torch.cat([clips[:, 0] for clips in self.calibration_clips()]).float().median(dim=0).values
        )

    def codes(self, pixels: Tensor) -> Tensor:
        # At unit power, the encoder cannot outgrow the noise.
        raw = self.codec.encode_raw(pixels)
        return raw / raw.square().mean().sqrt()

    @torch.no_grad()
    def calibrate(self) -> None:
        """Fix the latents' scale and mean image, once training is over."""
        raw = torch.cat([self.codec.encode_raw(self.codec.centre(clips)) for clips in self.calibration_clips()])
        self.codec.latent_scale.copy_(raw.square().mean().sqrt())
        self.codec.latent_mean.copy_(raw.mean(dim=(0, 1)) / self.codec.latent_scale)


class DecoderTuning(Reconstruction):
    """Fine-tunes `self.codec`, a copy of `codec` with a pruned decoder. The encoder stays frozen."""

    def __init__(self, codec: Codec, data: FrameClips, config: DecoderTraining, seed: int) -> None:
        pruned = prune_decoder(codec, config.keep)
        super().__init__("decoder", pruned, pruned.decoder, data, config, seed)


def pruned_config(config: CodecConfig, keep: float) -> CodecConfig:
    return config.model_copy(update={"decoder_hidden": max(round(config.decoder_hidden * keep), 1)})


def prune_decoder(codec: Codec, keep: float) -> Codec:
    """A copy that keeps, in each decoder block, the share `keep` of hidden channels with the largest weights."""
    pruned = Codec(pruned_config(codec.config, keep), codec.size).to(codec.mean_frame.device)
    weights = codec.state_dict()
    for index, block in enumerate(codec.decoder):
        if isinstance(block, Residual):
            importance = block.expand.weight.flatten(1).norm(dim=1) * block.project.weight.flatten(1).norm(dim=0)
            kept = importance.topk(pruned.config.decoder_hidden).indices.sort().values
            weights[f"decoder.{index}.expand.weight"] = block.expand.weight[kept]
            weights[f"decoder.{index}.expand.bias"] = weights[f"decoder.{index}.expand.bias"][kept]
            weights[f"decoder.{index}.project.weight"] = block.project.weight[:, kept]
    pruned.load_state_dict(weights)
    return pruned
