"""Draws key traces from the policy's weights with NumPy, so that an emulator host needs no torch."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from ..episodes.keys import Keys, cancel_opposites
from .corpus import CHORDS, to_keys

WEIGHTS_FILE = "policy.safetensors"
CHANGES = 3
_ALL_KEYS = to_keys(np.arange(CHORDS, dtype=np.uint8))
LEGAL = (cancel_opposites(_ALL_KEYS) == _ALL_KEYS).all(axis=1)


@dataclass(frozen=True)
class Sampler:
    weights: Mapping[str, NDArray[np.float32]]

    @classmethod
    def load(cls, path: Path) -> "Sampler":
        return cls(load_file(path))

    def logits(self, past: NDArray[np.intp]) -> NDArray[np.float64]:
        """As `Policy.forward`."""
        weights, recent = self.weights, past[:, ::-1]
        hold_index = np.pad((recent[:, 1:] != recent[:, :-1]).cumsum(axis=1), ((0, 0), (1, 0)))
        member = hold_index[:, None] == np.arange(CHANGES)[:, None]
        chords, lengths = (member * recent[:, None]).max(axis=2), member.sum(axis=2)
        x = np.concatenate([weights["chord.weight"][chords], weights["length.weight"][lengths]], axis=-1)
        # In double precision, two machines' rounding all but never picks different keys from one seed.
        x = x.reshape(len(past), -1).astype(np.float64)
        for layer in (0, 2, 4):
            x = x @ weights[f"layers.{layer}.weight"].T + weights[f"layers.{layer}.bias"]
            if layer < 4:
                x *= 0.5 + 0.5 * np.tanh(0.7978846 * (x + 0.044715 * x * x * x))
        x[np.arange(len(x)), recent[:, 0]] += x[:, CHORDS]
        return np.where(LEGAL, x[:, :CHORDS], -np.inf)

    def sample(self, count: int, rows: int, seed: int) -> Keys:
        """`count` single-player traces [count, rows, 8]."""
        return np.stack(list(islice(self.stream(count, seed), rows)), axis=1)

    def stream(self, count: int, seed: int) -> Iterator[Keys]:
        """The rows [count, 8] of `count` single players, without end."""
        random, past = np.random.default_rng(seed), np.zeros((count, len(self.weights["length.weight"]) - 1), np.intp)
        while True:
            logits = self.logits(past)
            odds = np.exp(logits - logits.max(axis=1, keepdims=True)).cumsum(axis=1)
            chords = (odds <= random.random((count, 1)) * odds[:, -1:]).sum(axis=1)
            past = np.concatenate([past[:, 1:], chords[:, None]], axis=1)
            yield to_keys(chords.astype(np.uint8))
