"""What the engine asks of a backend."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ...episodes.frames import Frames
from ...episodes.keys import Keys


class MatchState(NamedTuple):
    """It is never changed, so holding on to one is a snapshot."""

    seed: int
    chunk: int
    """The number of the next."""
    tensors: Any
    """As the backend keeps them."""


class Backend(Protocol):
    name: str

    def begin(
        self, frames: Frames, keys: Keys, identities: NDArray[np.float32], seeds: Sequence[int]
    ) -> list[MatchState]:
        """The matches at the last of `frames` [B, 1 + 8n, H, W, 3], which `keys` [B, 8n, players, 8] led to.

        `identities` are [B, players, N, width].
        """

    def advance(
        self, matches: Sequence[MatchState], keys: Keys, shown: Sequence[int] | None = None
    ) -> tuple[Frames, list[MatchState]]:
        """`keys` [B, 8, players, 8] -> frames [B, 8, H, W, 3], or those `shown`, and the matches after them."""
