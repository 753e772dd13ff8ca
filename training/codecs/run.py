"""What every kind of codec's recipe is given."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import Tensor

from ...episodes.episode import Episode
from ..loop import Log, train
from ..objective import Objective
from ..strategy import Strategy


@dataclass(frozen=True)
class CodecRun:
    episodes: Sequence[Episode]
    identities: dict[str, Tensor]
    memory_gb: float
    """The most frames to hold at once."""
    seed: int
    strategy: Strategy
    checkpoints: Path
    log: Log
    sheet: Path
    """Where a picture of real frames beside redrawn ones may go."""

    def train(self, objective: Objective[Any]) -> None:
        train(objective, self.checkpoints, self.log, self.strategy)
