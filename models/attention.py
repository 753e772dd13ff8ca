"""Wan's two kinds of attention: among video tokens, with rotary positions and a cache, and to the prompt."""

from itertools import compress, groupby

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .layout import Layout
from .rolling_cache import KV, join
from .rope import rotate
from .transformer_config import TransformerConfig

Groups = list[tuple[int, tuple[int, ...]]]
"""For each run of latents that see the same ones: how many they are, and which they see."""
Pattern = Tensor | Groups | None
_MOST_MASKED_TOKENS = 1024


def pattern_of(layout: Layout, tokens: int, device: torch.device) -> Pattern:
    """For latents of `tokens` tokens. A mask is fastest for a few tokens, but for 31,000 it would take a gigabyte."""
    if layout.visible is None:
        return None
    if len(layout.times) * tokens <= _MOST_MASKED_TOKENS:
        return layout.visible.to(device).repeat_interleave(tokens, 0).repeat_interleave(tokens, 1)
    rows = (tuple(compress(range(len(row)), row)) for row in layout.visible.tolist())
    return [(len(list(same)), seen) for seen, same in groupby(rows)]


def attend(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None) -> Tensor:
    """All are [B, tokens, heads, head_width], and so is the result."""
    mixed = F.scaled_dot_product_attention(query.transpose(1, 2), key.transpose(1, 2), value.transpose(1, 2), mask)
    return mixed.transpose(1, 2)


def _in_float32(norm: nn.Module, x: Tensor) -> Tensor:
    normalised: Tensor = norm(x.float())
    return normalised.type_as(x)


class _Attention(nn.Module):
    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.heads = config.heads
        self.query, self.key, self.value, self.out = (nn.Linear(config.width, config.width) for _ in range(4))
        self.query_norm, self.key_norm = (nn.RMSNorm(config.width, eps=1e-6) for _ in range(2))

    def remember(self, x: Tensor) -> KV:
        return _in_float32(self.key_norm, self.key(x)), self.value(x)

    def _by_head(self, x: Tensor, kv: KV) -> list[Tensor]:
        parts = _in_float32(self.query_norm, self.query(x)), *kv
        return [torch.unflatten(part.flatten(1, -2), -1, (self.heads, -1)) for part in parts]


class SelfAttention(_Attention):
    def forward(self, x: Tensor, rope: Tensor, pattern: Pattern, past: list[KV]) -> tuple[Tensor, KV]:
        """`x` is [B, L, S, width]. Also gives its KV, unrotated."""
        kv, tokens = self.remember(x), x.shape[2]
        query, key, value = self._by_head(x, join([*past, kv]))
        query, key = rotate(query, rope[-query.shape[1] :]), rotate(key, rope)
        if isinstance(pattern, list):
            queries = torch.split(query, [count * tokens for count, _ in pattern], dim=1)
            latents = torch.split(key, tokens, dim=1), torch.split(value, tokens, dim=1)
            parts = [
                attend(part, *(torch.cat([side[index] for index in seen], dim=1) for side in latents))
                for part, (_, seen) in zip(queries, pattern, strict=True)
            ]
            mixed = torch.cat(parts, dim=1)
        else:
            mixed = attend(query, key, value, pattern)
        return self.out(mixed.reshape(x.shape)), kv


class TextAttention(_Attention):
    def __init__(self, config: TransformerConfig) -> None:
        super().__init__(config)
        self.norm = nn.LayerNorm(config.width, eps=1e-6)

    def forward(self, x: Tensor, text: Tensor | KV) -> Tensor:
        """`text` is [1, 512, width], or what `remember` made of it. The padding is attended to, as in Wan."""
        query, key, value = self._by_head(
            _in_float32(self.norm, x), self.remember(text) if isinstance(text, Tensor) else text
        )
        output: Tensor = self.out(
            attend(query, *(part.expand(len(x), -1, -1, -1) for part in (key, value))).reshape(x.shape)
        )
        return output
