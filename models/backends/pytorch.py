"""Matches in PyTorch, on any device and in batches."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from ...episodes.frames import Frames
from ...episodes.keys import Keys
from ..bundle import Bundle
from ..packing import load_streamer
from ..streaming import Streamer, StreamState
from ..weights import best_device
from .fast import FastStreamer
from .fp8 import quantise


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
        compiled.warm_up((backend := cls(compiled)).begin(np.stack([start.frame]), players[None], [0]))
        return backend

    def begin(self, frames: Frames, identities: NDArray[np.float32], seeds: Sequence[int]) -> StreamState:
        device = self.streamer.codec.device
        return self.streamer.begin(torch.from_numpy(frames).to(device), torch.from_numpy(identities).to(device), seeds)

    def advance(self, state: StreamState, keys: Keys) -> tuple[Frames, StreamState]:
        frames, state = self.streamer.advance(state, torch.from_numpy(keys).to(self.streamer.codec.device))
        return frames.cpu().numpy(), state
