"""The KV cache of the last two chunks (paper, 3.2.1).

K is kept unrotated and is rotated by its place in the window, so a match can go on without end.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from .config import CACHED_CHUNKS

KV = tuple[Tensor, Tensor]
"""One block's K and V, each [B, latents, tokens, width]."""


@dataclass(frozen=True)
class RollingCache:
    """Immutable, so holding on to one is a snapshot."""

    chunks: tuple[tuple[KV, ...], ...] = ()

    def push(self, chunk: tuple[KV, ...]) -> "RollingCache":
        return RollingCache((*self.chunks, chunk)[-CACHED_CHUNKS:])

    @property
    def latents(self) -> int:
        return sum(chunk[0][0].shape[1] for chunk in self.chunks)

    def block(self, index: int) -> list[KV]:
        return [chunk[index] for chunk in self.chunks]


def join(parts: list[KV]) -> KV:
    if len(parts) == 1:
        return parts[0]
    return torch.cat([k for k, _ in parts], dim=1), torch.cat([v for _, v in parts], dim=1)
