"""A light decoder for Wan's latents: two-dimensional, and with most of its work at the latents' size."""

import torch
from einops import rearrange
from torch import Tensor, nn

from ...config import SPACE_STRIDE, TIME_STRIDE
from ..interface import History
from ..parts import Residual

_FINE_BLOCKS, _FINE_SIDE = 2, SPACE_STRIDE // 2


class LightDecoder(nn.Module):
    def __init__(self, channels: int, width: int, blocks: int) -> None:
        super().__init__()
        fine = max(width // 4, 1)
        self.read = nn.Conv2d(2 * channels, width, 3, padding=1)
        self.coarse = nn.Sequential(
            *(Residual(width, width) for _ in range(blocks)), nn.Conv2d(width, TIME_STRIDE * 4 * fine, 1)
        )
        self.fine = nn.Sequential(
            *(Residual(fine, fine) for _ in range(_FINE_BLOCKS)), nn.Conv2d(fine, 3 * _FINE_SIDE**2, 3, padding=1)
        )

    def forward(self, codes: Tensor, history: History | None) -> tuple[Tensor, History]:
        """As `WanDecoder`. Each latent is read with the one before."""
        codes = codes.type_as(self.read.weight)
        before = codes if history is None else torch.cat([history[0], codes[:, :-1]], dim=1)
        x = self.coarse(self.read(torch.cat([before, codes], dim=2).flatten(0, 1)))
        x = self.fine(rearrange(x, "n (t y x c) h w -> (n t) c (h y) (w x)", t=TIME_STRIDE, y=2, x=2))
        pixels: Tensor = rearrange(x, "(b t) (y x c) h w -> b t (h y) (w x) c", b=len(codes), y=_FINE_SIDE, c=3).float()
        return pixels[:, -1:] if history is None else pixels, (codes[:, -1:],)
