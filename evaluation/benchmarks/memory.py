"""Counts the memory that a step's tensors would take. They are PyTorch's fake ones, which have shapes and no data."""

import warnings
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch._subclasses import FakeTensor, FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from ...training.config import ClusterConfig
from ...training.objective import Objective
from ...training.strategy import Network, Strategy


class StepMemory(NamedTuple):
    state: int
    """Bytes of weights, gradients and optimiser state, which several processes share out."""
    activations: int


class _Counter(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.now = self.peak = 0
        self._live: set[int] = set()

    def count(self, tensor: Tensor) -> None:
        if id(storage := tensor.untyped_storage()) not in self._live:
            self._live.add(id(storage))
            self.now += storage.nbytes()
            self.peak = max(self.peak, self.now)
            weakref.finalize(storage, self._freed, id(storage), storage.nbytes())

    def _freed(self, storage: int, size: int) -> None:
        self._live.discard(storage)
        self.now -= size

    def __torch_dispatch__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        result = function(*arguments, **(options or {}))
        for tensor in tree_leaves(result):
            if isinstance(tensor, FakeTensor):
                self.count(tensor)
        return result


Build = Callable[[Callable[[], Any]], Any]
"""Makes a network, given its constructor."""


def _on_fake_tensors(mode: FakeTensorMode, construct: Callable[[], Network]) -> Network:
    with torch.device("meta"):
        network = construct()
    for module in network.modules():
        for name, tensor in (*module.named_parameters(recurse=False), *module.named_buffers(recurse=False)):
            with mode:
                fake = torch.empty(tensor.shape, dtype=tensor.dtype)
            setattr(
                module, name, nn.Parameter(fake, tensor.requires_grad) if isinstance(tensor, nn.Parameter) else fake
            )
    return network


class _InPlace(Strategy):
    def move(self, network: Network) -> Network:
        return network

    @property
    def _in_halves(self) -> bool:
        return False


def step_memory(make: Callable[[Build, Strategy], Objective[Any]], config: ClusterConfig) -> StepMemory:
    """At the peak of one step. A GPU's precision is assumed, and its libraries' own memory is left out."""
    mode, counter = FakeTensorMode(allow_non_fake_inputs=True), _Counter()
    precision = "bfloat16" if config.precision == "auto" else config.precision
    strategy = _InPlace(config.model_copy(update={"precision": precision}), torch.device("cpu"))
    # Copying a fake network asks for its data's address, and gets a warning.
    with counter, warnings.catch_warnings(action="ignore"):
        objective = make(lambda construct: _on_fake_tensors(mode, construct), strategy)
        held, gradients, counter.peak = counter.now, 0, counter.now
        for update in {update.name: update for update in objective.updates(0)}.values():
            strategy.backward(objective, update, 0)
            parameters = objective.optimizers[update.name].parameters
            gradients = max(gradients, sum(parameter.nbytes for parameter in parameters))
            for parameter in parameters:
                parameter.grad = None
    return StepMemory(held + gradients, max(counter.peak - held - gradients, 0))
