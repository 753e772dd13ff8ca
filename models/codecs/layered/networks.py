"""The layered codec's two networks: one describes the fighters, and one draws them."""

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional as F

from ....episodes.frames import Size
from ...config import SPACE_STRIDE
from ..parts import LOOK_WIDTH, Residual
from .config import LayeredConfig
from .windows import cut, put, window_of

_OFFSET_SHARE = 1 / 8
"""Of a window: the unit in which the encoder corrects a rough place."""
_MIXING_WIDTH, _CELL_WIDTH = 192, 32
# Masks start nearly clear.
_MASK_GAIN, _MASK_BIAS = 3, -3


def on_sphere(poses: Tensor) -> Tensor:
    """At unit power, the encoder cannot outgrow the noise, and a pose that the transformer is unsure of stays sharp."""
    return F.rms_norm(poses, poses.shape[-1:], eps=1e-6)


class LayerEncoder(nn.Module):
    """It sees a fighter's cover and not its colours, so identities share their poses."""

    def __init__(self, config: LayeredConfig, size: Size) -> None:
        super().__init__()
        self.window, width = window_of(size), config.encoder_hidden
        self.fighter = nn.Sequential(
            nn.Conv2d(2, width // 2, 4, 4),
            nn.SiLU(),
            nn.Conv2d(width // 2, width, 4, 2, 1),
            nn.SiLU(),
            nn.Flatten(),
            nn.Linear(width * self.window[0] * self.window[1] // SPACE_STRIDE**2, 3 * width),
            nn.SiLU(),
            *(part for _ in range(config.encoder_blocks) for part in (nn.Linear(3 * width, 3 * width), nn.SiLU())),
        )
        self.pose, self.offset = nn.Linear(3 * width, config.pose_width), nn.Linear(3 * width, 2)
        nn.init.zeros_(self.offset.weight)

    def forward(self, covers: Tensor, near: Tensor) -> tuple[Tensor, Tensor]:
        """`covers` [N, players, H, W] and the fighters' rough places -> places in pixels, and poses."""
        either = covers.sum(dim=1, keepdim=True)
        windows = cut(torch.stack([covers, either - covers], dim=2), near, self.window)
        inputs = 2 * windows.flatten(0, 1).contiguous(memory_format=torch.channels_last)
        features = self.fighter(inputs).unflatten(0, near.shape[:2])
        places = near + self.offset(features) * near.new_tensor(self.window) * _OFFSET_SHARE
        return places, on_sphere(self.pose(features))


class LayerDecoder(nn.Module):
    def __init__(self, config: LayeredConfig, size: Size) -> None:
        super().__init__()
        self.size, self.grid = size, [side // SPACE_STRIDE for side in window_of(size)[::-1]]
        self.mix = nn.Sequential(
            nn.Linear(config.pose_width + LOOK_WIDTH, _MIXING_WIDTH),
            nn.SiLU(),
            nn.Linear(_MIXING_WIDTH, _MIXING_WIDTH),
            nn.SiLU(),
            nn.Linear(_MIXING_WIDTH, self.grid[0] * self.grid[1] * _CELL_WIDTH),
        )
        self.paint = nn.Sequential(
            nn.Conv2d(_CELL_WIDTH, config.width, 3, padding=1),
            *(Residual(config.width, config.decoder_hidden, 1) for _ in range(config.decoder_blocks)),
            nn.Conv2d(config.width, 4 * SPACE_STRIDE**2, 1),
        )
        self.palette = nn.Linear(LOOK_WIDTH, 4 * 3)
        self.depth = nn.Sequential(nn.Linear(config.pose_width + 2, 16), nn.SiLU(), nn.Linear(16, 1))

    def forward(self, backdrop: Tensor, places: Tensor, poses: Tensor, looks: Tensor) -> Tensor:
        """The fighters over `backdrop` [N, 3, H, W]. `places` are in pixels."""
        poses = on_sphere(poses)
        first, second = put(self._sprites(poses, looks), places, self.size).unbind(1)
        depths = 4 * self.depth(torch.cat([poses, (places - places.flip(1)).tanh()], dim=-1))[..., None, None]
        in_front = (depths[:, 0] - depths[:, 1]).sigmoid()
        (colour_1, cover_1), (colour_2, cover_2) = torch.split(first, 3, dim=1), torch.split(second, 3, dim=1)
        pixels = backdrop * ((1 - cover_1) * (1 - cover_2))
        pixels = torch.addcmul(pixels, colour_1, 1 - (1 - in_front) * cover_2)
        return torch.addcmul(pixels, colour_2, 1 - in_front * cover_1)

    def _sprites(self, poses: Tensor, looks: Tensor) -> Tensor:
        """[N, players, 4, h, w]: colours that are already multiplied by the cover, and the cover.

        The networks paint in shades of an identity's palette, so one shape serves every palette.
        """
        mixed = self.mix(torch.cat([poses, looks / 4], dim=-1).flatten(0, 1))
        cells = self.paint(mixed.unflatten(1, (*self.grid, -1)).permute(0, 3, 1, 2))
        shades, logits = rearrange(cells, "n (c y x) h w -> n c (h y w x)", c=4, y=SPACE_STRIDE).split(3, dim=1)
        mixing, base = self.palette(looks.flatten(0, 1) / 2).view(-1, 3, 4).split(3, dim=2)
        cover = (_MASK_GAIN * logits + _MASK_BIAS).sigmoid()
        sprites = torch.cat([torch.baddbmm(base + 2, mixing, shades) * cover, cover], dim=1)
        return sprites.view(*poses.shape[:2], 4, self.grid[0] * SPACE_STRIDE, -1)
