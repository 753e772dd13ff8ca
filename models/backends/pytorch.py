"""Matches in PyTorch, on any device and in batches."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from operator import getitem

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils._pytree import tree_map

from ...episodes.frames import Frames
from ...episodes.keys import Keys
from ..bundle import Bundle
from ..config import CACHED_CHUNKS
from ..packing import load_streamer
from ..rolling_cache import RollingCache
from ..streaming import Streamer, StreamState
from ..weights import best_device
from .fast import FastStreamer
from .fp8 import quantise
from .interface import MatchState


class TorchBackend:
    def __init__(self, streamer: Streamer) -> None:
        self.streamer, self.name = streamer, "fast" if isinstance(streamer, FastStreamer) else "torch"

    @classmethod
    def load(cls, bundle: Bundle, device: str | None, fast: bool, fp8: bool) -> "TorchBackend":
        """`fast` compiles and warms up now, so that no match waits for that."""
        streamer = load_streamer(bundle, best_device(device))
        if fp8:
            quantise(streamer.transformer)
        if not fast:
            return cls(streamer)
        start, compiled = bundle.cast.starts[0], FastStreamer(streamer.codec, streamer.transformer, streamer.sampler)
        players = np.stack([bundle.identities[player.name] for player in start.players])
        frame, identities = (torch.tensor(one[None], device=streamer.codec.device) for one in (start.frame, players))
        compiled.warm_up(compiled.begin(frame, identities, [0]))
        return cls(compiled)

    def begin(
        self, frames: Frames, keys: Keys, identities: NDArray[np.float32], seeds: Sequence[int]
    ) -> list[MatchState]:
        pixels, rows, players = (
            torch.tensor(one, device=self.streamer.codec.device) for one in (frames, keys, identities)
        )
        return _split(self.streamer.resume(pixels, rows, players, seeds))

    def advance(
        self, matches: Sequence[MatchState], keys: Keys, shown: Sequence[int] | None = None
    ) -> tuple[Frames, list[MatchState]]:
        """A cache holds 1, then 3 and then always 4 latents. Those that are equally full need no mask together."""
        fills, drawn, after = np.minimum([match.chunk for match in matches], 1 + CACHED_CHUNKS), [], []
        for slots in (np.flatnonzero(fills == fill) for fill in np.unique(fills)):
            rows = torch.from_numpy(keys[slots]).to(self.streamer.codec.device)
            frames, state = self.streamer.advance(_stack([matches[slot] for slot in slots.tolist()]), rows, shown)
            drawn.append(frames.cpu().numpy())
            after += _split(state)
        order = np.argsort(np.argsort(fills, kind="stable"))
        return drawn[0] if len(drawn) == 1 else np.concatenate(drawn)[order], [after[place] for place in order]


def _split(batch: StreamState) -> list[MatchState]:
    """A match's tensors are a batch's and its row in them, so that a batch that stays together is never copied."""
    return [MatchState(seed, batch.chunks[row], (batch, row)) for row, seed in enumerate(batch.seeds)]


@torch.inference_mode()
def _stack(matches: Sequence[MatchState]) -> StreamState:
    runs = [list(run) for _, run in groupby((match.tensors for match in matches), lambda pair: id(pair[0]))]
    batches: list[StreamState] = [run[0][0] for run in runs]
    rows, first = [[row for _, row in run] for run in runs], batches[0]
    state = replace(first, seeds=tuple(match.seed for match in matches), chunks=tuple(match.chunk for match in matches))
    if rows == [list(range(len(first.seeds)))]:
        return state
    # The prompt is shared, and all else has a row for each match.
    parts = (
        ([block.identities for block in b.conditioning], b.cache.chunks, b.recent_keys, b.history) for b in batches
    )
    identities, cache, recent_keys, history = tree_map(lambda *each: torch.cat(list(map(getitem, each, rows))), *parts)
    blocks = zip(first.conditioning, identities, strict=True)
    conditioning = tuple(block._replace(identities=theirs) for block, theirs in blocks)
    return replace(
        state, conditioning=conditioning, cache=RollingCache(cache), recent_keys=recent_keys, history=history
    )
