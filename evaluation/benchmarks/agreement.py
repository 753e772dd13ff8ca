"""Checks a faster path against the plain one, over chunks with changing keys and with a rollback."""

from typing import NamedTuple

import torch
from torch import Tensor

from ...episodes.keys import CHUNK_FRAMES, ROW
from ...models.streaming import Streamer, StreamState

_CHUNKS, _ROLLED_BACK = 5, 3


class Reference(NamedTuple):
    """One chunk on the plain path."""

    state: StreamState
    keys: Tensor
    outputs: tuple[Tensor, Tensor]


def _outputs(frames: Tensor, after: StreamState) -> tuple[Tensor, Tensor]:
    """With the last block's cached V, in which a NaN still shows."""
    return frames.float().cpu(), after.cache.chunks[-1][-1][1].float().cpu()


def references(plain: Streamer, state: StreamState) -> list[Reference]:
    """From a match's first state, so that they cover every fill of the cache. No warm-up has held these keys."""
    generator, chunks = torch.Generator("cpu").manual_seed(1), []
    for keys in torch.rand(_CHUNKS, 1, CHUNK_FRAMES, *ROW, generator=generator, device="cpu") < 0.3:
        frames, after = plain.advance(state, keys := keys.to(plain.codec.device))
        chunks.append(Reference(state, keys, _outputs(frames, after)))
        state = after
    return chunks


def relative_error(fast: Streamer, chunks: list[Reference]) -> float:
    """The largest root mean square difference, over the expected tensor's deviation. NaN if any output has one.

    Each chunk starts from the plain path's state, since a match grows any rounding.
    """
    errors = []
    for number, (state, keys, expected) in enumerate(chunks):
        if number == _ROLLED_BACK:
            fast.advance(fast.advance(state, ~keys)[1], keys)
        pairs = zip(_outputs(*fast.advance(state, keys)), expected, strict=True)
        errors += [(drawn - wanted).square().mean().sqrt() / wanted.std() for drawn, wanted in pairs]
    return float(torch.stack(errors).max())
