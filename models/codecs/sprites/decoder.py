"""Draws a sprite for each fighter from its description and portrait, and lays the sprites over the stage."""

from typing import NamedTuple

import torch
from einops import rearrange
from torch import Tensor, nn

from ....episodes.frames import Size
from ....episodes.keys import PLAYERS
from ...config import SPACE_STRIDE
from ..parts import LOOK_WIDTH, Residual
from .config import SpriteConfig
from .placing import put

_MIXING_WIDTH, _CELL_WIDTH = 256, 24
_MASK_BIAS, _SPRITE_GAIN, _OVERLAY_GAIN = -3, 3, 8


class Fighters(NamedTuple):
    """What a latent says of one frame. Each is [N, players, ...]."""

    places: Tensor
    actions: Tensor
    """1 for the action that it is doing, and 0 for the rest."""
    health: Tensor
    """1 for each step that is left, and -1 for each that is lost."""
    poses: Tensor


class SpriteDecoder(nn.Module):
    def __init__(self, config: SpriteConfig, size: Size) -> None:
        super().__init__()
        self.size, self.grid = size, [side // SPACE_STRIDE for side in config.sprite_size[::-1]]
        described = config.actions + config.pose_width
        self.mix = nn.Sequential(
            nn.Linear(described + LOOK_WIDTH, _MIXING_WIDTH),
            nn.SiLU(),
            nn.Linear(_MIXING_WIDTH, _MIXING_WIDTH),
            nn.SiLU(),
        )
        self.spread = nn.Linear(_MIXING_WIDTH, self.grid[0] * self.grid[1] * _CELL_WIDTH)
        self.paint = nn.Sequential(
            nn.Conv2d(_CELL_WIDTH, config.width, 3, padding=1),
            *(Residual(config.width, config.decoder_hidden, 1) for _ in range(config.decoder_blocks)),
            nn.Conv2d(config.width, 4 * SPACE_STRIDE**2, 1),
        )
        self.colour = nn.Linear(_MIXING_WIDTH, 3)
        self.depth = nn.Sequential(nn.Linear(described, 16), nn.SiLU(), nn.Linear(16, 1))
        self.depth_of_place = nn.Parameter(torch.zeros(2))
        self.stage = nn.Parameter(torch.zeros(3, *size[::-1]))
        self.overlay = nn.Parameter(torch.zeros(3, *size[::-1]))
        self.overlay_mask = nn.Parameter(
            torch.zeros(1, 1 + PLAYERS * config.health_steps + config.actions, *size[::-1])
        )

    def forward(self, fighters: Fighters, embeddings: Tensor) -> Tensor:
        """-> pixels [N, 3, H, W]."""
        described = torch.cat([2 * fighters.actions, fighters.poses], dim=-1)
        places, sprites = fighters.places.unbind(1), self._sprites(described, embeddings)
        colours, alphas = (
            [
                put(sprite, place, self.size)
                for sprite, place in zip(torch.unflatten(part, 0, (-1, PLAYERS)).unbind(1), places, strict=True)
            ]
            for part in sprites
        )
        depths = 4 * self.depth(described)[..., 0] + fighters.places @ self.depth_of_place
        in_front = (depths[:, 0] - depths[:, 1]).sigmoid()[:, None, None, None]
        scene = self.stage * ((1 - alphas[0]) * (1 - alphas[1]))
        scene = torch.addcmul(scene, colours[0], 1 - (1 - in_front) * alphas[1])
        scene = torch.addcmul(scene, colours[1], 1 - in_front * alphas[0])
        return torch.lerp(scene, self.overlay, self._overlay_cover(fighters))

    def _sprites(self, described: Tensor, embeddings: Tensor) -> tuple[Tensor, Tensor]:
        """Colours [N * players, 3, h, w], already multiplied by the cover, and the cover."""
        mixed = self.mix(torch.cat([described, embeddings / 2], dim=-1).flatten(0, 1))
        cells = self.paint(self.spread(mixed).unflatten(1, (*self.grid, -1)).permute(0, 3, 1, 2))
        shades, logits = rearrange(cells, "n (c y x) h w -> n c (h y) (w x)", c=4, y=SPACE_STRIDE).split([3, 1], dim=1)
        cover = (_SPRITE_GAIN * logits + _MASK_BIAS).sigmoid()
        return (shades + self.colour(mixed)[..., None, None]) * cover, cover

    def _overlay_cover(self, fighters: Fighters) -> Tensor:
        """[N, 1, H, W]: where health bars and signs hide the scene."""
        lost, actions = (1 - fighters.health.flatten(1)) / 2, fighters.actions.sum(dim=1)
        shown = torch.cat([torch.ones_like(lost[:, :1]), lost, actions], dim=1)
        logits = (_OVERLAY_GAIN * shown @ self.overlay_mask[0].flatten(1)).view(-1, 1, *self.size[::-1])
        return (logits + _MASK_BIAS).sigmoid()
