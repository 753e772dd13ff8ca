"""What a stage gives the loop."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from torch import Tensor, nn

from .config import TrainConfig
from .draws import Draws
from .optimizers import Optimizer


class Objective(ABC):
    """`trained` holds every network that changes, and `optimizers` one optimiser for each loss."""

    optimizers: dict[str, Optimizer]

    def __init__(self, name: str, trained: nn.Module, config: TrainConfig, seed: int) -> None:
        self.name, self.trained, self.steps = name, trained, config.steps
        self._batch, self._seed = config.batch, seed

    @abstractmethod
    def losses(self, step: int) -> Iterator[tuple[str, Tensor]]:
        """Each loss of a step under its optimiser's name. The loop applies one before it asks for the next."""

    def validate(self) -> dict[str, float]:
        """Measures on held-out episodes, with the same draws every time."""
        return {}

    def draws(self, step: int, purpose: str = "train") -> Draws:
        return Draws(self._seed, f"{self.name}/{purpose}", step, self._batch, next(self.trained.parameters()).device)
