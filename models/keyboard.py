"""The keyboard control module (paper, 3.2.2): key latents, window attention and gated fusion."""

from typing import cast

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional as F

from .config import KEY_WINDOW, TIME_STRIDE
from .rolling_cache import KV
from .transformer_config import TransformerConfig

HISTORY_ROWS = (KEY_WINDOW - 1) * TIME_STRIDE
LEAD_ROWS = KEY_WINDOW * TIME_STRIDE
"""Before a clip's first frame, the rows that its window holds."""
_FEW_SLOTS = 16


def key_windows(rows: Tensor) -> Tensor:
    """Rows [B, 8 + 4L, players, 8], the first 8 being history -> each latent's window [B, L, players, 8, 12]."""
    return rows.unfold(1, KEY_WINDOW * TIME_STRIDE, TIME_STRIDE).float()


def clip_key_windows(trace: Tensor, latents: int | None = None) -> Tensor:
    """The windows of a clip's 1 + L `latents`, from its trace [B, 4L, players, 8].

    Latent i covers frames 4i-3 to 4i, which rows 4i-4 to 4i-1 produce. A longer trace begins with rows that led to the
    first frame. Before the trace, no key was held.
    """
    lead = 0 if latents is None else trace.shape[1] - (latents - 1) * TIME_STRIDE
    return key_windows(F.pad(trace, (0, 0, 0, 0, LEAD_ROWS - lead, 0)))


class KeyEncoder(nn.Module):
    def __init__(self, keys: int, width: int) -> None:
        super().__init__()
        self.compress = nn.Conv1d(keys, width, TIME_STRIDE, stride=TIME_STRIDE)
        self.project = nn.Linear(width, width)
        # Attention cannot otherwise tell the current key latent from the two before.
        self.age = nn.Parameter(0.5 * torch.randn(KEY_WINDOW, width))

    def forward(self, windows: Tensor) -> Tensor:
        """Windows [B, L, streams, keys, 12] -> key latents [B, L, streams, 3, width], oldest first."""
        latents = self.project(F.silu(self.compress(4 * windows.flatten(0, 2))).transpose(1, 2))
        return cast(Tensor, latents.unflatten(0, windows.shape[:3]) + self.age)


class CrossAttention(nn.Module):
    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.heads = config.control_heads
        self.query = nn.Linear(config.width, config.control_width)
        self.key_value = nn.Linear(config.control_width, 2 * config.control_width)
        self.out = nn.Linear(config.control_width, config.width)

    def remember(self, memory: Tensor) -> KV:
        """[..., M, control_width] -> keys and values [..., heads, M, head_width]."""
        key, value = rearrange(self.key_value(memory), "... m (two h d) -> two ... h m d", two=2, h=self.heads).unbind()
        return key, value

    def forward(self, x: Tensor, kv: KV) -> Tensor:
        """Tokens [..., S, width] attend to what `remember` gave. Leading axes broadcast."""
        query, (key, value) = rearrange(self.query(x), "... s (h d) -> ... h s d", h=self.heads), kv
        if key.shape[-2] > _FEW_SLOTS:
            mixed = F.scaled_dot_product_attention(query, key, value)
        else:
            # With the few slots on the second-last axis, the softmax is vectorised across tokens.
            mixed = (key @ query.mT * query.shape[-1] ** -0.5).softmax(dim=-2).mT @ value
        return cast(Tensor, self.out(rearrange(mixed, "... h s d -> ... s (h d)")))


class KeyInjection(nn.Module):
    """What one key stream adds to each video token: g * h, with g = sigmoid(W h + b)."""

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.attention = CrossAttention(config)
        self.gate = nn.Linear(config.width, config.width) if config.gate else None
        self.current = nn.Linear(config.control_width, config.width) if config.association == "routed" else None

    def forward(self, x: Tensor, key_latents: Tensor) -> Tensor:
        """One latent's tokens [..., S, width] see only its own window of `key_latents` [..., 3, control_width]."""
        h: Tensor = self.attention(x, self.attention.remember(key_latents))
        if self.current is not None:
            h = h + self.current(key_latents[..., -1:, :])
        return h if self.gate is None else torch.sigmoid(self.gate(h)) * h
