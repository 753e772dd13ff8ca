"""A small causal video codec with the strides of Wan's VAE.

Each 4x8x8 block of pixels is folded into channels, so all convolutions run at latent size. The decoder also reads the
latent before.

The decoder paints a block as a few masks, each of one colour, over the mean scene, and adds a linear correction. All
colours then share one set of shapes, and edges come out far sharper than from the linear part alone.
"""

import torch
from einops import rearrange, repeat
from torch import Tensor, nn
from torch.nn import functional as F

from ....episodes.frames import Size
from ....episodes.keys import CHUNK_FRAMES
from ...config import SPACE_STRIDE, TIME_STRIDE
from ..grid import GridCodec
from ..interface import History, check_clip
from ..parts import Residual
from .config import BlockConfig

_BLOCK_PIXELS = TIME_STRIDE * SPACE_STRIDE**2
_FOLDED = _BLOCK_PIXELS * 3
_BLOCK = {"t": TIME_STRIDE, "y": SPACE_STRIDE, "x": SPACE_STRIDE}
_PIXEL_SCALE, _GREY = 64, 128
# Masks start nearly clear, and learn fast enough to become hard.
_MASK_GAIN, _MASK_BIAS = 2, -3


class BlockCodec(GridCodec):
    config: BlockConfig
    clip_stride = CHUNK_FRAMES
    decoder: nn.Sequential
    mean_frame: Tensor
    latent_scale: Tensor
    latent_mean: Tensor

    def __init__(self, config: BlockConfig, size: Size) -> None:
        super().__init__(config, size)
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
        self.register_buffer("latent_mean", torch.zeros(config.channels, *config.cells(size)))

    def centre(self, frames: Tensor) -> Tensor:
        return (frames - self.mean_frame) / _PIXEL_SCALE

    def encode_raw(self, pixels: Tensor) -> Tensor:
        """Centred pixels [B, 1 + 4n, H, W, 3] -> codes [B, 1 + n, C, h, w], not yet normalised."""
        check_clip(pixels)
        padded = torch.cat([pixels[:, :1].expand(-1, TIME_STRIDE - 1, -1, -1, -1), pixels], dim=1)
        folded = rearrange(padded, "b (l t) (h y) (w x) c -> (b l) h w (t y x c)", **_BLOCK)
        codes: Tensor = self.encoder(folded.permute(0, 3, 1, 2))
        return rearrange(codes, "(b l) c h w -> b l c h w", b=len(pixels))

    def codes(self, pixels: Tensor) -> Tensor:
        return self.encode_raw(pixels) / self.latent_scale

    def decode_raw(self, codes: Tensor, previous: Tensor | None = None) -> Tensor:
        """With `previous` [B, 1, C, h, w], the code before these, every code gives 4 frames."""
        before = torch.cat([codes[:, :1] if previous is None else previous, codes[:, :-1]], dim=1)
        pairs = rearrange(torch.cat([before, codes], dim=2), "b l c h w -> (b l) h w c").contiguous()
        blocks = self._paint(self.decoder(pairs.permute(0, 3, 1, 2)).permute(0, 2, 3, 1).float())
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

    def _encode(self, pixels: Tensor) -> Tensor:
        """The mean scene's latents are zero."""
        return self.codes(pixels) - self.latent_mean

    def _decode(self, cells: Tensor) -> Tensor:
        return self._frames(self.decode_raw(cells + self.latent_mean))

    def _begin(self, cells: Tensor) -> History:
        return (cells,)

    def _stream(self, cells: Tensor, history: History) -> tuple[Tensor, History]:
        pixels = self.decode_raw(cells + self.latent_mean, history[0] + self.latent_mean)
        return self._frames(pixels), (cells[:, -1:],)

    def _frames(self, pixels: Tensor) -> Tensor:
        return (pixels * _PIXEL_SCALE + self.mean_frame).round().clamp(0, 255).to(torch.uint8)
