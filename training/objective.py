"""What a stage gives the loop."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple

from torch import Tensor, nn

from .config import LoopConfig
from .optimizers import Optimizer
from .rng import BatchRng


class Update(NamedTuple):
    name: str
    """Of the loss, and of its optimiser."""
    loss: Callable[[BatchRng], Tensor]
    """The mean over the samples that it is given."""
    purpose: str = "train"
    """Updates of one step get different draws if this differs."""


class Objective(ABC):
    """`trained` holds every network that changes, and `optimizers` one optimiser for each loss."""

    optimizers: dict[str, Optimizer]
    validation_batches = 0

    def __init__(self, name: str, trained: nn.Module, config: LoopConfig, seed: int) -> None:
        self.name, self.trained, self.steps, self.batch = name, trained, config.steps, config.batch
        self.device, self._seed = next(trained.parameters()).device, seed

    @abstractmethod
    def updates(self, step: int) -> Iterator[Update]:
        """A step's updates, in the order in which they are applied."""

    def validation_loss(self, rng: BatchRng) -> Tensor:
        """On held-out episodes. Only an objective with `validation_batches` is asked."""
        raise NotImplementedError

    def rng(self, step: int, purpose: str = "train", samples: range | None = None) -> BatchRng:
        return BatchRng(self._seed, f"{self.name}/{purpose}", step, samples or range(self.batch), self.device)
