"""Who computes a batch. This is one process; `sharding.Cluster` is several."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import reduce
from pathlib import Path
from typing import TypeVar

import torch
from torch import Tensor, nn

from ..models.weights import best_device, save_tensors
from .checkpoints import CHECKPOINT_FILE
from .halves import Map, side_by_side, split
from .objective import Objective, Update

Network = TypeVar("Network", bound=nn.Module)


class Strategy:
    rank, size = 0, 1
    checkpoint_seconds: float = 30
    _each: Map = map

    def __init__(self, checkpoint_minutes: float = 0.5) -> None:
        """One process's checkpoint is cheap, so it never waits over half a minute."""
        self.device, self.checkpoint_seconds = best_device(), min(60 * checkpoint_minutes, self.checkpoint_seconds)

    @property
    def is_main(self) -> bool:
        """One process writes the outputs and the log."""
        return self.rank == 0

    def working(self) -> AbstractContextManager[None]:
        """Updates are made inside this."""
        return self._in_halves()

    @contextmanager
    def _in_halves(self) -> Iterator[None]:
        with side_by_side(self.device) as self._each:
            yield

    def place(self, network: Network) -> Network:
        """Get a network ready to be trained, before any optimiser has its parameters."""
        return network.to(self.device)

    def parts(self, batch: int) -> list[range]:
        """This process's samples, in the groups that are computed together."""
        return split(batch, self.device)

    def update(self, objective: Objective, update: Update, step: int, rate_share: float) -> float:
        """Make one update, and return its loss."""
        optimizer = objective.optimizers[update.name]

        def part(samples: range) -> tuple[float, tuple[Tensor, ...]]:
            loss = update.loss(objective.rng(step, update.purpose, samples)) * (len(samples) / objective.batch)
            return loss.item(), torch.autograd.grad(loss, optimizer.parameters, materialize_grads=True)

        losses, gradients = zip(*self._each(part, self.parts(objective.batch)), strict=True)
        for parameter, parts in zip(optimizer.parameters, zip(*gradients, strict=True), strict=True):
            parameter.grad = reduce(torch.add, parts).contiguous()
        return optimizer.descend_on(float(sum(losses)), rate_share, self._each)

    def total(self, value: float) -> float:
        """The sum over all processes, each of which must ask."""
        return value

    def wait(self) -> None:
        self.total(0)

    def save(self, folder: Path, state: dict[str, Tensor], done: int) -> None:
        save_tensors(folder / CHECKPOINT_FILE, state | {"done": torch.tensor(done)})

    def weights(self, network: nn.Module) -> dict[str, Tensor]:
        """Whole, for the process that leads. Every process must ask."""
        return network.state_dict()
