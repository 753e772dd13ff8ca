"""A match's noise. It depends on seed, chunk and step alone: not on the batch, the backend or what came before."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray


# Rollback draws a chunk several times.
@lru_cache(maxsize=4)
def chunk_noise(seed: int, chunk: int, shape: tuple[int, ...]) -> NDArray[np.float32]:
    """`shape` is [steps, 2, C, h, w]."""
    steps = (np.random.default_rng([seed, chunk, step]) for step in range(shape[0]))
    return np.stack([random.standard_normal(shape[1:], np.float32) for random in steps])
