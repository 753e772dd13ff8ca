"""A small causal video codec with the strides of Wan's VAE.

Frame 0 is encoded alone and latent i covers frames 4i-3 to 4i. Each 4x8x8 block of pixels is folded into channels, so
all convolutions run at latent size. The decoder also reads the latent before.

The decoder paints a block as a few masks, each of one colour, over the mean scene, and adds a linear correction. All
colours then share one set of shapes, and edges come out far sharper than from the linear part alone.
"""

from typing import cast

import torch
from einops import rearrange, repeat
from torch import Tensor, nn
from torch.nn import functional as F

from ..episodes.errors import WanToFightError
from ..episodes.frames import Size
from .config import SPACE_STRIDE, TIME_STRIDE, CodecConfig, cell_grid

_BLOCK_PIXELS = TIME_STRIDE * SPACE_STRIDE**2
_FOLDED = _BLOCK_PIXELS * 3
_BLOCK = {"t": TIME_STRIDE, "y": SPACE_STRIDE, "x": SPACE_STRIDE}
_PIXEL_SCALE, _GREY = 64, 128
# Masks start nearly clear, and learn fast enough to become hard.
_MASK_GAIN, _MASK_BIAS = 2, -3


class Residual(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.expand = nn.Conv2d(width, hidden, 3, padding=1)
        self.project = nn.Conv2d(hidden, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        return x + cast(Tensor, self.project(F.silu(self.expand(x))))


class Codec(nn.Module):
    mean_frame: Tensor
    latent_scale: Tensor
    latent_mean: Tensor

    def __init__(self, config: CodecConfig, size: Size) -> None:
        super().__init__()
        self.config, self.size = config, size
        self.latent_shape = (config.channels, *cell_grid(size))
        self.encoder = nn.Sequential(
            nn.Conv2d(_FOLDED, config.width, 1),
            *(Residual(config.width, config.encoder_hidden) for _ in range(config.encoder_blocks)),
            nn.Conv2d(config.width, config.channels, 1),
        )
        self.decoder = nn.Sequential(
            nn.Conv2d(2 * config.channels, config.width, 3, padding=1),
            *(Residual(config.width, config.decoder_hidden) for _ in range(config.decoder_blocks)),
            nn.Conv2d(config.width, _FOLDED + config.layers * (_BLOCK_PIXELS + 3), 1),
        )
        self.register_buffer("mean_frame", torch.zeros(size[1], size[0], 3))
        self.register_buffer("latent_scale", torch.ones(()))
        self.register_buffer("latent_mean", torch.zeros(self.latent_shape))

    def centre(self, frames: Tensor) -> Tensor:
        """uint8 frames [..., H, W, 3] as the networks see them."""
        return (frames - self.mean_frame) / _PIXEL_SCALE

    def encode_raw(self, pixels: Tensor) -> Tensor:
        """Centred pixels [B, 1 + 4n, H, W, 3] -> codes [B, 1 + n, C, h, w], not yet normalised."""
        if pixels.shape[1] % TIME_STRIDE != 1:
            raise WanToFightError(f"The codec takes 1 + {TIME_STRIDE}n frames; got {pixels.shape[1]}.")
        padded = torch.cat([pixels[:, :1].expand(-1, TIME_STRIDE - 1, -1, -1, -1), pixels], dim=1)
        folded = rearrange(padded, "b (l t) (h y) (w x) c -> (b l) h w (t y x c)", **_BLOCK)
        codes: Tensor = self.encoder(folded.permute(0, 3, 1, 2))
        return rearrange(codes, "(b l) c h w -> b l c h w", b=len(pixels))

    def decode_raw(self, codes: Tensor, previous: Tensor | None = None) -> Tensor:
        """Scaled codes [B, L, C, h, w] -> centred pixels. See `decode` for `previous`."""
        before = torch.cat([codes[:, :1] if previous is None else previous, codes[:, :-1]], dim=1)
        pairs = rearrange(torch.cat([before, codes], dim=2), "b l c h w -> (b l) h w c").contiguous()
        blocks = self._paint(self.decoder(pairs.permute(0, 3, 1, 2)).permute(0, 2, 3, 1))
        pixels: Tensor = rearrange(blocks, "(b l) h w c (t y x) -> b (l t) (h y) (w x) c", b=len(codes), **_BLOCK)
        return pixels[:, TIME_STRIDE - 1 :] if previous is None else pixels

    def _paint(self, output: Tensor) -> Tensor:
        """The decoder's output [N, h, w, channels] -> centred blocks [N, h, w, 3, pixels]."""
        layers = self.config.layers
        correction, masks, colours = torch.split(output, [_FOLDED, layers * _BLOCK_PIXELS, layers * 3], dim=-1)
        logits = torch.unflatten(_MASK_GAIN * masks + _MASK_BIAS, -1, (layers, _BLOCK_PIXELS))
        cover, clear = torch.split(F.pad(logits, (0, 0, 0, 1)).softmax(dim=-2), [layers, 1], dim=-2)
        scene = repeat((self.mean_frame - _GREY) / _PIXEL_SCALE, "(h y) (w x) c -> h w c (t y x)", **_BLOCK)
        painted = torch.unflatten(colours, -1, (3, layers)) @ cover + torch.unflatten(correction, -1, (3, -1))
        return torch.addcmul(painted, clear - 1, scene)

    def encode(self, frames: Tensor) -> Tensor:
        """uint8 frames [B, 1 + 4n, H, W, 3] -> latents [B, 1 + n, C, h, w], which are zero for the mean scene."""
        return self.encode_raw(self.centre(frames)) / self.latent_scale - self.latent_mean

    def decode(self, latents: Tensor, previous: Tensor | None = None) -> Tensor:
        """Latents [B, L, C, h, w] -> uint8 frames.

        A clip gives 4L - 3 frames. With `previous` [B, 1, C, h, w], the latent before these, a stream gives 4L more.
        """
        pixels = self.decode_raw(latents + self.latent_mean, None if previous is None else previous + self.latent_mean)
        return (pixels * _PIXEL_SCALE + self.mean_frame).round().clamp(0, 255).to(torch.uint8)
