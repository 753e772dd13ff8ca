"""Which latents attend to which: the attention patterns of the three training stages (paper, 3.2.1)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .config import CACHED_CHUNKS, CHUNK_LATENTS


@dataclass(frozen=True)
class Layout:
    times: Tensor
    """[L]: the place of each latent in its clip, the first frame being 0."""
    visible: Tensor | None = None
    """[L, cached + L]: whether the row's latent sees the column's. None means that all do."""


def chunk_of(times: Tensor) -> Tensor:
    """The first frame is chunk 0, a chunk of one latent."""
    return (times + CHUNK_LATENTS - 1) // CHUNK_LATENTS


def bidirectional(chunks: int) -> Layout:
    return Layout(torch.arange(1 + CHUNK_LATENTS * chunks))


def block_causal(chunks: int) -> Layout:
    """A chunk sees itself and the two before."""
    times = bidirectional(chunks).times
    age = chunk_of(times)[:, None] - chunk_of(times)
    return Layout(times, (age >= 0) & (age <= CACHED_CHUNKS))


def previous_chunks(times: Tensor) -> Tensor:
    """[L] -> the times [L, 2] of the chunk before each latent's. The first frame stands for all that is earlier."""
    return (CHUNK_LATENTS * (chunk_of(times)[:, None] - 2) + 1 + torch.arange(CHUNK_LATENTS)).clamp(min=0)


def context_length(chunks: int) -> int:
    """How many latents of a `paired` layout are context: all but the last chunk, which nothing reads."""
    return 1 + CHUNK_LATENTS * (chunks - 1)


def paired(chunks: int) -> Layout:
    """Block-causal, with each chunk present twice: as context for later chunks, then as a target.

    A target sees itself and the context copies of the two chunks before, just as a chunk in play sees the cache.
    """
    clip = bidirectional(chunks).times
    times = torch.cat([clip[: context_length(chunks)], clip[1:]])
    is_context = torch.arange(len(times)) < context_length(chunks)
    age = chunk_of(times)[:, None] - chunk_of(times)
    itself = (age == 0) & (is_context[:, None] == is_context)
    return Layout(times, itself | (is_context & (age > 0) & (age <= CACHED_CHUNKS)))
