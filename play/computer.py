"""The computer's player: the trained opponent if the engine has one, and otherwise the keyboard policy."""

from collections import deque
from collections.abc import Callable

from ..agents.opponent import Seat
from ..episodes.frames import Frames
from ..episodes.keys import Keys
from ..policy.sampler import Sampler

Computer = Callable[[Frames], Keys]
"""From the latest frame on screen, one player's keys [8] for the next row."""


def blind(policy: Sampler, seed: int) -> Computer:
    rows = policy.stream(1, seed)
    return lambda _: next(rows)[0]


def seeing(seat: Seat) -> Computer:
    """It looks once a chunk, as it did while it learnt."""
    planned: deque[Keys] = deque()

    def keys(frame: Frames) -> Keys:
        if not planned:
            planned.extend(seat.keys(frame))
        return planned.popleft()

    return keys
