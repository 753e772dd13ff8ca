"""The computer's player: the trained opponent if the engine has one, and otherwise the keyboard policy."""

from collections import deque
from collections.abc import Callable
from typing import Literal

import numpy as np

from ..agents.opponent import Seat
from ..episodes.frames import Frames
from ..episodes.keys import Keys
from ..policy.sampler import Sampler

Computer = Callable[[Frames], Keys]
"""From the latest frame on screen, one player's keys [8] for the next row."""
Difficulty = Literal["easy", "normal", "hard"]
DIFFICULTIES: dict[Difficulty, float] = {"easy": 0.52, "normal": 0.7, "hard": 1.0}
"""The share of chunks in which the trained opponent makes its move. In the rest it holds no key."""


def blind(policy: Sampler, seed: int) -> Computer:
    rows = policy.stream(1, seed)
    return lambda _: next(rows)[0]


def seeing(seat: Seat, difficulty: Difficulty, seed: int) -> Computer:
    """It looks once a chunk, as it did while it learnt."""
    planned: deque[Keys] = deque()
    hesitation = np.random.default_rng([seed, 1])

    def keys(frame: Frames) -> Keys:
        if not planned:
            planned.extend(seat.keys(frame) & (hesitation.random() < DIFFICULTIES[difficulty]))
        return planned.popleft()

    return keys
