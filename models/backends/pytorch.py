"""Matches in PyTorch, on any device and in batches."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray

from ...episodes.frames import Frames
from ...episodes.keys import Keys
from ..bundle import Bundle
from ..packing import load_streamer
from ..streaming import Streamer
from ..weights import best_device
from .cohorts import Cohort, Cohorts
from .fast import FastStreamer
from .fp8 import quantise


class TorchBackend:
    state_type: type = Cohorts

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
        compiled.warm_up((backend := cls(compiled)).begin(np.stack([start.frame]), players[None], [0])[0].state)
        return backend

    def begin(self, frames: Frames, identities: NDArray[np.float32], seeds: Sequence[int]) -> Cohorts:
        pixels, players = (torch.from_numpy(array).to(self.streamer.codec.device) for array in (frames, identities))
        return Cohorts([Cohort(tuple(range(len(seeds))), self.streamer.begin(pixels, players, seeds))])

    def advance(self, state: Cohorts, keys: Keys, shown: Sequence[int] | None = None) -> tuple[Frames, Cohorts]:
        parts, after = [], []
        for slots, before in state:
            rows = torch.from_numpy(keys[list(slots)]).to(self.streamer.codec.device)
            frames, advanced = self.streamer.advance(before, rows, shown)
            parts.append(frames.cpu().numpy())
            after.append(Cohort(slots, advanced))
        order = [slot for cohort in state for slot in cohort.slots]
        joined = parts[0] if len(parts) == 1 else np.concatenate(parts)
        return joined if order == sorted(order) else joined[np.argsort(order)], Cohorts.merged(after)

    def branch(self, state: Cohorts, slot: int, seeds: Sequence[int | None]) -> Cohorts:
        copies = next(cohort for cohort in state if slot in cohort.slots).some([slot] * len(seeds))
        chosen = tuple(copies.seeds[0] if seed is None else seed for seed in seeds)
        return Cohorts([Cohort(tuple(range(len(seeds))), replace(copies, seeds=chosen))])

    def put(self, state: Cohorts, slot: int, single: Cohorts) -> Cohorts:
        return Cohorts.merged([*state.without(slot), Cohort((slot,), single[0].state)])
