"""The denoiser: Wan's diffusion transformer, with key injection where Wan attends to text. It predicts x0.

One network serves all three stages and play. The attention pattern and the cache are arguments.
"""

from typing import NamedTuple

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional as F

from ..episodes.frames import Size
from ..episodes.keys import PLAYERS, Key
from .association import SITES, normalise
from .config import TransformerConfig, cell_grid
from .keyboard import KeyEncoder
from .layout import Layout
from .rolling_cache import KeysValues, RollingCache, join
from .rope import rotate, rotations

_TIME_FREQUENCIES = 32
_EMPTY = RollingCache()


class Prediction(NamedTuple):
    clean: Tensor
    keys_values: tuple[KeysValues, ...]


class SelfAttention(nn.Module):
    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.heads = config.heads
        self.query, self.key, self.value, self.out = (nn.Linear(config.width, config.width) for _ in range(4))
        self.query_norm, self.key_norm = (nn.RMSNorm(config.width, eps=1e-6) for _ in range(2))

    def forward(
        self, x: Tensor, turns: Tensor, mask: Tensor | None, past: list[KeysValues]
    ) -> tuple[Tensor, KeysValues]:
        own = self.key_norm(self.key(x)), self.value(x)
        query, key, value = (
            part.flatten(1, 2).unflatten(-1, (self.heads, -1))
            for part in (self.query_norm(self.query(x)), *join([*past, own]))
        )
        query, key = rotate(query, turns[-query.shape[1] :]), rotate(key, turns)
        mixed = F.scaled_dot_product_attention(query.transpose(1, 2), key.transpose(1, 2), value.transpose(1, 2), mask)
        return self.out(mixed.transpose(1, 2).reshape(x.shape)), own


class Block(nn.Module):
    def __init__(self, config: TransformerConfig, controlled: bool) -> None:
        super().__init__()
        self.modulation = nn.Parameter(torch.randn(6, 1, config.width) / config.width**0.5)
        self.attention = SelfAttention(config)
        self.site = SITES[config.association](config) if controlled else None
        self.feed_forward = nn.Sequential(
            nn.Linear(config.width, config.feed_forward),
            nn.GELU(),
            nn.Linear(config.feed_forward, config.width),
        )

    def forward(
        self,
        x: Tensor,
        time: Tensor,
        control: tuple[Tensor, Tensor],
        turns: Tensor,
        mask: Tensor | None,
        past: list[KeysValues],
    ) -> tuple[Tensor, KeysValues]:
        """`x` is [B, L, S, width] and `time` [B, L, 6, 1, width]."""
        shift, scale, gate, shift_after, scale_after, gate_after = (time + self.modulation).unbind(2)
        attended, own = self.attention(torch.addcmul(shift, normalise(x), 1 + scale), turns, mask, past)
        x = torch.addcmul(x, attended, gate)
        if self.site is not None:
            x = self.site(x, *control)
        fed = self.feed_forward(torch.addcmul(shift_after, normalise(x), 1 + scale_after))
        return torch.addcmul(x, fed, gate_after), own


class Transformer(nn.Module):
    def __init__(self, config: TransformerConfig, size: Size, channels: int, identity_width: int) -> None:
        super().__init__()
        self.config, self.grid = config, cell_grid(size, config.patch)
        width, patch = config.width, channels * config.patch[0] * config.patch[1]
        self.embed = nn.Linear(patch, width)
        # With the mean scene taken out of the latents, nothing else says where the walls and the floor are.
        self.place = nn.Parameter(0.2 * torch.randn(self.grid[0] * self.grid[1], width))
        self.time = nn.Sequential(nn.Linear(2 * _TIME_FREQUENCIES, width), nn.SiLU(), nn.Linear(width, width))
        self.time_projection = nn.Sequential(nn.SiLU(), nn.Linear(width, 6 * width))
        self.keys = KeyEncoder(len(Key) * (PLAYERS if config.association == "none" else 1), config.control_width)
        if config.association != "none":
            self.identity = nn.Linear(identity_width, config.control_width)
            # Health bars and starting marks belong to a player, whichever character that player is.
            self.player = nn.Parameter(0.2 * torch.randn(PLAYERS, 1, config.control_width))
        self.blocks = nn.ModuleList(Block(config, index % config.control_every == 0) for index in range(config.blocks))
        self.head_modulation = nn.Parameter(torch.zeros(2, 1, width))
        self.head = nn.Linear(width, patch)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(
        self,
        latents: Tensor,
        levels: Tensor,
        key_windows: Tensor,
        identities: Tensor,
        layout: Layout,
        cache: RollingCache = _EMPTY,
    ) -> Prediction:
        """Denoise `latents` [B, L, C, h, w], each at its noise level in `levels` [B, L].

        `key_windows` is [B, L, players, 8, 12] and `identities` [B, players, N, identity_width]. The latents come
        straight after those in `cache`, and see all of them.
        """
        across, down = self.config.patch
        x = self.embed(rearrange(latents, "b l c (h y) (w x) -> b l (h w) (y x c)", y=down, x=across)) + self.place
        time = self.time(_sinusoids(levels))
        modulation = self.time_projection(time).unflatten(-1, (6, 1, -1))
        if self.config.association == "none":
            control = self.keys(key_windows.flatten(2, 3)[:, :, None]), identities
        else:
            control = self.keys(key_windows), self.identity(identities) + self.player

        times = torch.cat([torch.arange(-cache.latents, 0), layout.times]).to(x.device)
        turns = rotations(times, self.grid, self.config.width // self.config.heads, self.config.rope_base)
        mask = None
        if layout.visible is not None:
            mask = layout.visible.to(x.device).repeat_interleave(x.shape[2], 0).repeat_interleave(x.shape[2], 1)

        keys_values = []
        for index, block in enumerate(self.blocks):
            x, own = block(x, modulation, control, turns, mask, cache.block(index))
            keys_values.append(own)

        shift, scale = (time[:, :, None, None] + self.head_modulation).unbind(2)
        patches = self.head(torch.addcmul(shift, normalise(x), 1 + scale))
        clean = rearrange(patches, "b l (h w) (y x c) -> b l c (h y) (w x)", h=self.grid[0], y=down, x=across)
        return Prediction(clean, tuple(keys_values))


def _sinusoids(levels: Tensor) -> Tensor:
    rates = 30 * 100 ** (-torch.arange(_TIME_FREQUENCIES, device=levels.device) / _TIME_FREQUENCIES)
    angles = levels[..., None] * rates
    return torch.cat([angles.cos(), angles.sin()], dim=-1)
