"""What the engine asks of a backend."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ...episodes.frames import Frames
from ...episodes.keys import Keys


class Backend(Protocol):
    """A state belongs to a batch of matches, and is never changed."""

    name: str
    state_type: type

    def begin(self, frames: Frames, identities: NDArray[np.float32], seeds: Sequence[int]) -> Any:
        """The state at `frames` [B, H, W, 3], for the players' `identities` [B, players, N, width]."""

    def advance(self, state: Any, keys: Keys, shown: Sequence[int] | None = None) -> tuple[Frames, Any]:
        """`keys` [B, 8, players, 8] -> frames [B, 8, H, W, 3], or those `shown`, and the state after them."""

    def branch(self, state: Any, slot: int, seeds: Sequence[int | None]) -> Any:
        """A copy of that match for each seed. None keeps the match's own."""

    def put(self, state: Any, slot: int, single: Any) -> Any:
        """The batch with the one match of `single` in that slot."""
