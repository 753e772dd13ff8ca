"""Joins the processes that train a stage's network, and saves it from them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from torch import nn

from ...models.weights import save_tensors
from ...training.strategy import Strategy
from .cluster import under_torchrun
from .context import Context


@contextmanager
def training_strategy(context: Context) -> Iterator[Strategy]:
    if under_torchrun():
        from ...training.sharding import joined

        with joined(context.params.cluster) as cluster:
            yield cluster
    else:
        yield Strategy(context.params.cluster)


def save_network(context: Context, path: Path, network: nn.Module, strategy: Strategy) -> None:
    weights = strategy.weights(network)
    if strategy.is_main:
        save_tensors(context.root / path, weights)
    strategy.barrier()
