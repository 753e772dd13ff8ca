"""Training across the processes of a torchrun job, with FSDP2. It is applied to a network from outside."""

import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch import Tensor, nn
from torch.distributed.algorithms._checkpoint.checkpoint_wrapper import checkpoint_wrapper
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard

from ..episodes.errors import WanToFightError
from ..models.transformer import Transformer
from .checkpoints import sharded_checkpoints, sharded_name
from .config import ClusterConfig
from .objective import Objective, Update
from .optimizers import whole
from .strategy import Network, Strategy

# Long enough for the slowest process to finish encoding its share of the episodes.
_PATIENCE = timedelta(hours=6)


@contextmanager
def joined(config: ClusterConfig, alone: bool = False) -> Iterator["ShardedStrategy"]:
    """Join the job that torchrun's variables describe, or make one of this process `alone`."""
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        if device.index >= torch.cuda.device_count():
            raise WanToFightError(f"This node has {torch.cuda.device_count()} GPUs. Lower cluster.processes to that.")
        torch.cuda.set_device(device)
    job: dict[str, Any] = {"store": dist.HashStore(), "rank": 0, "world_size": 1} if alone else {}  # type: ignore[attr-defined]
    dist.init_process_group("gloo" if device.type == "cpu" else "cpu:gloo,cuda:nccl", timeout=_PATIENCE, **job)
    try:
        yield ShardedStrategy(config, device)
    finally:
        dist.destroy_process_group()


class ShardedStrategy(Strategy):
    def __init__(self, config: ClusterConfig, device: torch.device) -> None:
        self.config, self.device, self.rank, self.size = config, device, dist.get_rank(), dist.get_world_size()
        self.checkpoint_seconds = 60 * config.checkpoint_minutes
        self._mesh = init_device_mesh(device.type, (self.size,))

    def working(self) -> AbstractContextManager[None]:
        return nullcontext()

    def place(self, network: Network) -> Network:
        """Weights and optimiser state stay float32, each process holding a slice. Only the arithmetic is narrower."""
        is_transformer = isinstance(network, Transformer)
        # A transformer casts for itself, since noise levels and positions need float32.
        policy = MixedPrecisionPolicy(
            getattr(torch, self.config.precision),
            reduce_dtype=torch.float32,
            cast_forward_inputs=not is_transformer,
        )
        options: dict[str, Any] = {"mesh": self._mesh, "mp_policy": policy, "reshard_after_forward": True}
        if isinstance(network, Transformer):
            for index, block in enumerate(network.blocks):
                network.blocks[index] = checkpoint_wrapper(block) if self.config.recompute else block
                fully_shard(network.blocks[index], **options)
        fully_shard(network, **options)
        return network

    def parts(self, batch: int) -> list[range]:
        if batch % self.size:
            raise WanToFightError(f"A batch of {batch} cannot be shared by {self.size} processes. Use a multiple.")
        own = range(batch)[self.rank :: self.size]
        step = self.config.micro_batch or len(own)
        return [own[first : first + step] for first in range(0, len(own), step)]

    def update(self, objective: Objective, update: Update, step: int, rate_share: float) -> float:
        optimizer, total = objective.optimizers[update.name], torch.zeros((), device=self.device)
        for samples in self.parts(objective.batch):
            loss = update.loss(objective.rng(step, update.purpose, samples)) * (len(samples) / objective.batch)
            # FSDP averages the processes' gradients, where these parts are to be summed.
            torch.autograd.backward(loss * self.size)
            total += loss.detach()
        return optimizer.descend_on(self.total(float(total)), rate_share)

    def total(self, value: float) -> float:
        values = torch.tensor(value, dtype=torch.float64)
        dist.all_reduce(values)
        return float(values)

    def save(self, folder: Path, state: dict[str, Tensor], done: int) -> None:
        partial = folder / f".partial-{sharded_name(done)}"
        dcp.state_dict_saver.save(state, checkpoint_id=partial)
        if self.is_main:
            older = sharded_checkpoints(folder).values()
            partial.rename(folder / sharded_name(done))
            for path in older:
                shutil.rmtree(path)
        self.wait()

    def weights(self, network: nn.Module) -> dict[str, Tensor]:
        gathered = ((name, whole(tensor)) for name, tensor in network.state_dict().items())
        return {name: tensor.cpu() for name, tensor in gathered if self.is_main}
