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

    def begin(self, frames: Frames, identities: NDArray[np.float32], seeds: Sequence[int]) -> Any:
        """The state at `frames` [B, H, W, 3], for the players' `identities` [B, players, N, width]."""

    def advance(self, state: Any, keys: Keys) -> tuple[Frames, Any]:
        """`keys` [B, 8, players, 8] -> frames [B, 8, H, W, 3], and the state after them."""
