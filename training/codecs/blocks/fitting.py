"""Training the block codec, whose latents are kept at unit power."""

from collections.abc import Iterator
from statistics import fmean

import torch
from torch import Tensor

from ....models.codecs.blocks.codec import BlockCodec
from ...clips import FrameSource
from ...config import CodecTraining
from ...frame_clips import FrameClips
from ...objective import Update
from ...strategy import Strategy
from ..overlay import fit_overlay
from ..reconstruction import Reconstruction
from ..run import CodecRun

_SCALE_RATE = 0.25
"""How far the latents' scale moves toward a batch's in one step."""


class BlockFitting(Reconstruction[BlockCodec]):
    def __init__(
        self, codec: BlockCodec, data: FrameSource, config: CodecTraining, seed: int, strategy: Strategy | None = None
    ) -> None:
        super().__init__(codec, data, config, seed, strategy)
        self._powers: list[float] = []
        # The median leaves the fighters out, so a still stage costs the networks nothing.
        codec.mean_frame.copy_(
            torch.cat([clips[:, 0] for clips in self.calibration_clips()]).float().cpu().median(dim=0).values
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
        raw = torch.cat([self.codec.encode_raw(self.codec.pixels(clips)) for clips in self.calibration_clips()])
        self.codec.latent_scale.copy_(raw.square().mean().sqrt())
        return raw

    @torch.no_grad()
    def calibrate(self) -> None:
        """Fix the latents' scale and mean image, once training is over."""
        raw = self._measure_scale()
        self.codec.latent_mean.copy_(raw.mean(dim=(0, 1)) / self.codec.latent_scale)


def fit_blocks(codec: BlockCodec, config: CodecTraining, run: CodecRun) -> None:
    fit_overlay(codec, run)
    run.train(objective := BlockFitting(codec, FrameClips(run.episodes, codec.size), config, run.seed, run.strategy))
    objective.calibrate()
