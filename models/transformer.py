"""The denoiser: Wan's diffusion transformer with key injection. It gives x0.

One network serves all three stages and play. The tokens, the attention pattern and the cache are arguments. With the
choices of the `wan` backbone it is Wan2.1 exactly.
"""

from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ..episodes.keys import PLAYERS, Key
from .association import SITES, normalise
from .attention import Pattern, SelfAttention, TextAttention, pattern_of
from .config import TEXT_TOKENS, current_name
from .keyboard import KeyEncoder
from .layout import Layout
from .rolling_cache import KV, RollingCache
from .rope import rotations
from .tokens import Inputs, Prediction, Tokens
from .transformer_config import TransformerConfig

_TIME_RANGES = {32: (30, 100), 128: (1000, 10000)}
"""For that many frequencies: the highest, and its ratio to the lowest."""
_KEPT_IN_FLOAT32 = ("time.", "time_projection.", "modulation", "norm.")
_EMPTY, _NOTHING = RollingCache(), torch.empty(0)


class Conditioning(NamedTuple):
    """What a block attends to that stays the same all match: tokens, or the attention keys and values of them."""

    text: Tensor | KV | None
    identities: Tensor | KV


def _modulate(x: Tensor, shift: Tensor, scale: Tensor) -> Tensor:
    """In float32, since 1 + scale would lose most of a small scale in bfloat16."""
    return torch.addcmul(shift, normalise(x.float()), 1 + scale).type_as(x)


class Block(nn.Module):
    def __init__(self, config: TransformerConfig, controlled: bool) -> None:
        super().__init__()
        self.modulation = nn.Parameter(torch.randn(6, 1, config.width) / config.width**0.5)
        self.attention = SelfAttention(config)
        self.text = TextAttention(config) if config.prompt else None
        self.site = SITES[config.association](config) if controlled else None
        self.feed_forward = nn.Sequential(
            nn.Linear(config.width, config.feed_forward),
            nn.GELU("tanh" if config.gelu == "tanh" else "none"),
            nn.Linear(config.feed_forward, config.width),
        )

    def remember(self, text: Tensor | None, identities: Tensor) -> Conditioning:
        return Conditioning(
            None if self.text is None or text is None else self.text.remember(text),
            identities if self.site is None else self.site.remember(identities),
        )

    def forward(
        self,
        x: Tensor,
        time: Tensor,
        keys: Tensor,
        conditioning: Conditioning,
        rope: Tensor,
        pattern: Pattern,
        past: list[KV],
    ) -> tuple[Tensor, KV]:
        """`x` is [B, L, S, width] and `time` float32 [B, L, 6, 1, width]."""
        shift, scale, gate, shift_after, scale_after, gate_after = (time + self.modulation).unbind(2)
        attended, kv = self.attention(_modulate(x, shift, scale), rope, pattern, past)
        x = torch.addcmul(x, attended, gate).type_as(x)
        if self.text is not None:
            x = x + self.text(x, conditioning.text)
        if self.site is not None:
            x = self.site(x, keys, conditioning.identities)
        fed = self.feed_forward(_modulate(x, shift_after, scale_after))
        return torch.addcmul(x, fed, gate_after).type_as(x), kv


class Transformer(nn.Module):
    prompt: Tensor

    def __init__(self, config: TransformerConfig, tokens: Tokens, identity_width: int, players: int = PLAYERS) -> None:
        super().__init__()
        self.config, self.tokens, width = config, tokens, config.width
        if config.prompt:
            self.register_buffer("prompt", torch.zeros(1, TEXT_TOKENS, config.text_width))
            self.text = nn.Sequential(nn.Linear(config.text_width, width), nn.GELU("tanh"), nn.Linear(width, width))
        if config.positions == "learned":
            # With the mean scene taken out of the latents, nothing else says where the walls and the floor are.
            self.place = nn.Parameter(0.2 * torch.randn(tokens.grid[0] * tokens.grid[1], width))
        self.time = nn.Sequential(nn.Linear(2 * config.time_features, width), nn.SiLU(), nn.Linear(width, width))
        self.time_projection = nn.Sequential(nn.SiLU(), nn.Linear(width, 6 * width))
        self.keys = KeyEncoder(len(Key) * (players if config.association == "none" else 1), config.control_width)
        if config.association != "none":
            self.identity = nn.Linear(identity_width, config.control_width)
            # Health bars and starting marks belong to a player, whichever character that player is.
            self.player = nn.Parameter(0.2 * torch.randn(players, 1, config.control_width))
        self.blocks = nn.ModuleList(Block(config, index % config.control_every == 0) for index in range(config.blocks))
        self.head_modulation = nn.Parameter(torch.zeros(2, 1, width))
        self.register_load_state_dict_pre_hook(_rename_stored)  # type: ignore[no-untyped-call]

    @property
    def dtype(self) -> torch.dtype:
        return self.keys.age.dtype

    def narrow(self, dtype: torch.dtype) -> None:
        """Casts the weights, but for the time embedding, the modulation and the norms, which Wan keeps in float32."""
        for name, tensor in self.state_dict(keep_vars=True).items():
            if not any(part in name for part in _KEPT_IN_FLOAT32):
                tensor.data = tensor.data.to(dtype)

    def remember(self, identities: Tensor) -> tuple[Conditioning, ...]:
        """Does once for a match what `forward` would do with `identities` and the prompt at every step."""
        text, portraits = self._embed_conditioning(identities)
        return tuple(block.remember(text, portraits) for block in self.blocks if isinstance(block, Block))

    def forward(
        self,
        latents: Tensor,
        levels: Tensor,
        key_windows: Tensor,
        identities: Tensor | tuple[Conditioning, ...],
        layout: Layout,
        cache: RollingCache = _EMPTY,
        previous: Tensor = _NOTHING,
    ) -> Prediction:
        """Denoise `latents` [B, L, C, h, w], each at its noise level in `levels` [B, L].

        `key_windows` is [B, L, players, 8, 12]. `identities` is [B, players, N, identity_width], or what `remember`
        made of that. The latents come straight after those in `cache`, and see all of them. `previous`
        [B, L, 2, C, h, w] is the clean chunk before each one's own, which tokens that denoise do not need.
        """
        config, dtype = self.config, self.dtype
        # After a cache the layout counts from 0, but in a clip a chunk begins at an odd time.
        clip_times = layout.times.to(latents.device) + bool(cache.chunks)
        inputs = Inputs(latents, levels, key_windows, previous, clip_times)
        x = self.tokens.read(inputs)
        if config.positions == "learned":
            x = x + self.place
        with _without_autocast(x.device):
            time = self.time(_sinusoids(levels, config.time_features, *_TIME_RANGES[config.time_features]))
            modulation = self.time_projection(time).unflatten(-1, (6, 1, -1))
        keys = self.keys(
            (key_windows.flatten(2, 3)[:, :, None] if config.association == "none" else key_windows).to(dtype)
        )
        conditioning = (
            [Conditioning(*self._embed_conditioning(identities))] * config.blocks
            if isinstance(identities, Tensor)
            else identities
        )

        times = torch.cat([torch.arange(-cache.latents, 0, device=x.device), layout.times.to(x.device)])
        rope = rotations(times, self.tokens.grid, config.width // config.heads, config.rope_base)
        pattern, kv = pattern_of(layout, x.shape[2], x.device), []
        for index, block in enumerate(self.blocks):
            x, block_kv = block(x, modulation, keys, conditioning[index], rope, pattern, cache.block(index))
            kv.append(block_kv)

        x = _modulate(x, *(time[:, :, None, None] + self.head_modulation).unbind(2))
        return self.tokens.write(x, inputs)._replace(kv=tuple(kv))

    def _embed_conditioning(self, identities: Tensor) -> tuple[Tensor | None, Tensor]:
        dtype, text = self.dtype, None
        if self.config.prompt:
            text = self.text(self.prompt.to(dtype))
        if self.config.is_pretrained:
            # A few of CLIP's channels are far larger than the rest, and Wan-I2V normalises them too.
            identities = normalise(identities)
        if self.config.association == "none":
            return text, identities
        return text, self.identity(identities.to(dtype)) + self.player


def _rename_stored(_: nn.Module, weights: dict[str, Any], *__: object) -> None:
    for name in list(weights):
        weights[current_name(name)] = weights.pop(name)


def is_control(parameter: str) -> bool:
    """Whether that parameter of a `Transformer` is one that Wan does not have."""
    return parameter.startswith(("keys.", "identity.", "player", "tokens.displays.")) or ".site." in parameter


def _without_autocast(device: torch.device) -> AbstractContextManager[object]:
    is_on = device.type in ("cpu", "cuda") and torch.is_autocast_enabled(device.type)
    return torch.autocast(device.type, enabled=False) if is_on else nullcontext()


def _sinusoids(levels: Tensor, count: int, highest: float, ratio: float) -> Tensor:
    angles = levels[..., None] * (highest * ratio ** (-torch.arange(count, device=levels.device) / count))
    return torch.cat([angles.cos(), angles.sin()], dim=-1)
