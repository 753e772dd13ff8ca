"""Wan's VAE as a codec: diffusers' encoder, with Wan's decoder, a pruned one or the light one."""

from typing import Any

import torch
from torch import Tensor, nn

from ....episodes.frames import Size
from ...config import TIME_STRIDE
from ..grid import GridCodec
from ..interface import History, check_clip
from .config import WanConfig
from .decoder import WanDecoder
from .light import LightDecoder

LAYOUT: dict[str, Any] = {"dim_mult": [1, 2, 4, 4], "num_res_blocks": 2, "temperal_downsample": [False, True, True]}
"""Wan2.1's, in diffusers' spelling."""


class WanCodec(GridCodec):
    config: WanConfig
    clip_stride = None
    mean: Tensor
    deviation: Tensor

    def __init__(self, config: WanConfig, size: Size) -> None:
        from diffusers.models.autoencoders.autoencoder_kl_wan import WanEncoder3d

        super().__init__(config, size)
        channels = config.channels
        self.encoder = WanEncoder3d(dim=config.width, z_dim=2 * channels, **LAYOUT)
        self.quant_conv = nn.Conv3d(2 * channels, 2 * channels, 1)
        self.decoder = (
            LightDecoder(channels, config.decoder_hidden, config.decoder_blocks)
            if config.kind == "wan_light"
            else WanDecoder(channels, config.decoder_hidden)
        )
        self.register_buffer("mean", torch.zeros(channels, 1, 1))
        self.register_buffer("deviation", torch.ones(channels, 1, 1))

    def centre(self, frames: Tensor) -> Tensor:
        return frames / 127.5 - 1

    def codes(self, pixels: Tensor) -> Tensor:
        """The posterior's mean, normalised for each channel."""
        check_clip(pixels)
        # The past is held here and not in diffusers' model, so that two threads can encode at once.
        past = [None] * sum(isinstance(layer, nn.Conv3d) for layer in self.encoder.modules())
        parts = torch.split(
            pixels.permute(0, 4, 1, 2, 3), [1] + [TIME_STRIDE] * (pixels.shape[1] // TIME_STRIDE), dim=2
        )
        moments: Tensor = self.quant_conv(torch.cat([self.encoder(part, past, [0]) for part in parts], dim=2))
        return (moments[:, : self.config.channels].transpose(1, 2) - self.mean) / self.deviation

    def decode_raw(self, codes: Tensor) -> Tensor:
        history, parts = None, []
        for latent in torch.split(codes, 1, dim=1):
            pixels, history = self._run_decoder(latent, history)
            parts.append(pixels)
        return torch.cat(parts, dim=1)

    def _encode(self, pixels: Tensor) -> Tensor:
        return self.codes(pixels)

    def _decode(self, cells: Tensor) -> Tensor:
        return _frames(self.decode_raw(cells))

    def _begin(self, cells: Tensor) -> History:
        return self._run_decoder(cells, None)[1]

    def _stream(self, cells: Tensor, history: History) -> tuple[Tensor, History]:
        pixels, history = self._run_decoder(cells, history)
        return _frames(pixels), history

    def _run_decoder(self, latents: Tensor, history: History | None) -> tuple[Tensor, History]:
        codes = latents if self.config.kind == "wan_light" else latents * self.deviation + self.mean
        decoded: tuple[Tensor, History] = self.decoder(codes, history)
        return decoded


def _frames(pixels: Tensor) -> Tensor:
    return ((pixels + 1) * 127.5).round().clamp(0, 255).to(torch.uint8)
