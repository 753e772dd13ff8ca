"""What a stage gives the loop."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, Generic, NamedTuple, TypeVar

from torch import Tensor, nn

from .config import LoopConfig
from .optimizers import Optimizer
from .rng import BatchRng

Inputs = TypeVar("Inputs")


class Update(NamedTuple):
    name: str
    """Of the loss, and of its optimiser."""
    loss: Callable[[Any, BatchRng], Tensor]
    """The mean over what `load` gave."""
    purpose: str = "train"
    """Updates of one step get different random numbers if this differs."""


class Objective(ABC, Generic[Inputs]):
    """`trained` holds every network that changes, and `optimizers` one optimiser for each loss."""

    optimizers: dict[str, Optimizer]
    validation_batches = 0
    mixed_precision = False
    """Whether `cluster.precision` applies. Small networks that place sprites within a pixel need float32."""

    def __init__(self, name: str, trained: nn.Module, config: LoopConfig, seed: int) -> None:
        self.name, self.trained, self.steps, self.batch = name, trained, config.steps, config.batch
        self.device, self._seed, self._loop = next(trained.parameters()).device, seed, config

    @abstractmethod
    def load(self, rng: BatchRng, step: int) -> Inputs:
        """An update's samples. It reads no weights, so another thread may call it a step early."""

    @abstractmethod
    def updates(self, step: int) -> Iterator[Update]:
        """A step's updates, in the order in which they are applied."""

    def validation_loss(self, rng: BatchRng) -> Tensor:
        """On held-out episodes. Only an objective with `validation_batches` is asked."""
        raise NotImplementedError

    def rate_share(self, step: int) -> float:
        """A warm-up, a plateau, and a straight line down to zero."""
        return min((step + 1) / self._loop.warm_up, 1, (1 - step / self.steps) / self._loop.decay)

    def rng(self, step: int, purpose: str = "train", samples: range | None = None) -> BatchRng:
        return BatchRng(self._seed, f"{self.name}/{purpose}", step, samples or range(self.batch), self.device)
