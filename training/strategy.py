"""How an update is computed on one device: precision, recomputing, micro-batches and prefetching.

`sharding.ShardedStrategy` does the same on several.
"""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from ..models.weights import best_device, save_tensors
from .checkpoints import CHECKPOINT_FILE
from .config import ClusterConfig
from .halves import Map, side_by_side, split
from .objective import Objective, Update
from .rng import BatchRng

Network = TypeVar("Network", bound=nn.Module)
PLAIN = ClusterConfig(
    processes=None,
    nodes=1,
    launcher=(),
    rendezvous=None,
    precision="float32",
    recompute=False,
    micro_batch=None,
    checkpoint_minutes=0.5,
)


class Strategy:
    rank, world_size = 0, 1

    def __init__(self, config: ClusterConfig = PLAIN, device: torch.device | None = None) -> None:
        self.config, self.device = config, device or best_device()
        self._each: Map = map
        self._loader: ThreadPoolExecutor | None = None
        self._prefetched: dict[tuple[int, str, range], Future[tuple[Any, BatchRng]]] = {}
        has_bfloat16 = self.device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        self.in_bfloat16 = config.precision == "bfloat16" or (config.precision == "auto" and has_bfloat16)
        if self.device.type == "cuda":
            _set_up_cuda(self.device, config.deterministic)

    @property
    def is_main(self) -> bool:
        """One process writes the outputs and the log."""
        return self.rank == 0

    @property
    def _in_halves(self) -> bool:
        return self.device.type == "cpu" and self.config.micro_batch is None

    @property
    def _prefetches(self) -> bool:
        """A CPU has no idle time to hide the loading in."""
        return self.device.type != "cpu"

    @contextmanager
    def working(self) -> Iterator[None]:
        """Updates are made inside this."""
        with ExitStack() as stack:
            self._each = stack.enter_context(side_by_side(self.device)) if self._in_halves else map
            self._loader = stack.enter_context(ThreadPoolExecutor(1)) if self._prefetches else None
            stack.callback(self._prefetched.clear)
            yield

    def place(self, network: Network) -> Network:
        """Get a network ready to be trained, before any optimiser has its parameters."""
        if isinstance(blocks := getattr(network, "blocks", None), nn.ModuleList) and self.config.recompute:
            from torch.distributed.algorithms._checkpoint.checkpoint_wrapper import checkpoint_wrapper

            for index, block in enumerate(blocks):
                blocks[index] = checkpoint_wrapper(block, preserve_rng_state=False)
        return self._distribute(network)

    def _distribute(self, network: Network) -> Network:
        return self.move(network)

    def move(self, network: Network) -> Network:
        """To this process's device, whole."""
        return network.to(self.device)

    def parts(self, batch: int) -> list[range]:
        """This process's samples, in the groups that are computed together."""
        if self._in_halves:
            return split(batch)
        samples = range(batch)[self.rank :: self.world_size]
        step = self.config.micro_batch or len(samples)
        return [samples[first : first + step] for first in range(0, len(samples), step)]

    def autocast(self, objective: Objective[Any]) -> AbstractContextManager[object]:
        """Weights and optimiser state stay float32. Only the arithmetic is narrower."""
        if not (self.in_bfloat16 and objective.mixed_precision):
            return nullcontext()
        # A cached cast from a pass without gradients would be used again by the pass that needs them.
        return torch.autocast(self.device.type, torch.bfloat16, cache_enabled=False)

    def update(self, objective: Objective[Any], update: Update, step: int) -> float:
        """Make one update, and return its loss."""
        loss = self.all_reduce(float(self.backward(objective, update, step)))
        return objective.optimizers[update.name].descend_on(loss, objective.rate_share(step), self._each)

    def backward(self, objective: Objective[Any], update: Update, step: int) -> Tensor | float:
        """Gives the parameters their gradients, and returns this process's part of the loss."""
        parameters, parts = objective.optimizers[update.name].parameters, self.parts(objective.batch)

        def loss_of(samples: range) -> Tensor:
            inputs, rng = self._load(objective, step, update.purpose, samples)
            with self.autocast(objective):
                return update.loss(inputs, rng) * (len(samples) / objective.batch)

        if self._in_halves:
            return self._side_by_side(loss_of, parts, parameters)
        total = torch.zeros((), device=self.device)
        for loss in map(loss_of, parts):
            # FSDP averages the processes' gradients, where these parts are to be summed.
            torch.autograd.backward(loss * self.world_size)
            total += loss.detach()
        for parameter in parameters:
            parameter.grad = torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
        return total

    def _side_by_side(
        self, loss_of: Callable[[range], Tensor], parts: list[range], parameters: list[nn.Parameter]
    ) -> float:
        """Each thread keeps its own gradients, so that their sum does not depend on which ends first."""

        def part(samples: range) -> tuple[float, tuple[Tensor, ...]]:
            loss = loss_of(samples)
            return loss.item(), torch.autograd.grad(loss, parameters, materialize_grads=True)

        losses, gradients = zip(*self._each(part, parts), strict=True)
        for parameter, halves in zip(parameters, zip(*gradients, strict=True), strict=True):
            parameter.grad = reduce(torch.add, halves).contiguous()
        return float(sum(losses))

    def _load(self, objective: Objective[Any], step: int, purpose: str, samples: range) -> tuple[Any, BatchRng]:
        def load(step: int) -> tuple[Any, BatchRng]:
            return objective.load(rng := objective.rng(step, purpose, samples), step), rng

        ready = self._prefetched.pop((step, purpose, samples), None)
        if self._loader is not None and step + 1 < objective.steps:
            self._prefetched[step + 1, purpose, samples] = self._loader.submit(load, step + 1)
        return load(step) if ready is None else ready.result()

    def all_reduce(self, value: float) -> float:
        """The sum over all processes, each of which must ask."""
        return value

    def barrier(self) -> None:
        self.all_reduce(0)

    def save(self, folder: Path, state: dict[str, Tensor], done: int) -> None:
        save_tensors(folder / CHECKPOINT_FILE, state | {"done": torch.tensor(done)})

    def weights(self, network: nn.Module) -> dict[str, Tensor]:
        """Whole, for the main process. Every process must ask."""
        return network.state_dict()


def _set_up_cuda(device: torch.device, deterministic: bool) -> None:
    if device.index is not None:
        torch.cuda.set_device(device)
    torch.set_float32_matmul_precision("high")
    if deterministic:
        # Without these, a resumed run would not reach the same weights.
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.use_deterministic_algorithms(True)
