"""Randomness that depends only on (seed, stream, step, sample), so that resuming changes nothing."""

import zlib
from collections.abc import Sequence
from copy import copy
from typing import Self

import numpy as np
import torch
from torch import Tensor


class BatchRng:
    """One generator for each of these samples of a batch, and one for choices that the whole batch shares."""

    def __init__(self, seed: int, stream: str, step: int, samples: range, device: torch.device) -> None:
        self.device = device
        key = (seed, zlib.crc32(stream.encode()), step)
        self.shared = np.random.default_rng([*key, 0])
        self.samples = [np.random.default_rng([*key, 1 + index]) for index in samples]

    def only(self, indices: Sequence[int]) -> Self:
        """The generators of some of these samples, counted from 0."""
        some = copy(self)
        some.samples = [self.samples[index] for index in indices]
        return some

    def uniform(self, *shape: int) -> Tensor:
        """[batch, *shape], from 0 to 1."""
        return torch.from_numpy(np.stack([generator.random(shape, np.float32) for generator in self.samples])).to(
            self.device
        )

    def normal_like(self, batch: Tensor) -> Tensor:
        noise = [generator.standard_normal(batch.shape[1:], np.float32) for generator in self.samples]
        return torch.from_numpy(np.stack(noise)).to(self.device)
