"""Training across the processes of a torchrun job, with FSDP2. It is applied to a network from outside."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch import Tensor, nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

from ..episodes.errors import WanToFightError
from ..models.weights import best_device
from .checkpoints import sharded_checkpoints, sharded_name
from .config import ClusterConfig
from .optimizers import whole
from .strategy import Network, Strategy

# Long enough for the slowest process to finish encoding its share of the episodes.
_PATIENCE = timedelta(hours=6)


@contextmanager
def joined(config: ClusterConfig) -> Iterator["ShardedStrategy"]:
    """Join the job that torchrun's variables describe."""
    device = torch.device("cpu")
    if best_device().type == "cuda":
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        if device.index >= torch.cuda.device_count():
            raise WanToFightError(f"This node has {torch.cuda.device_count()} GPUs. Lower cluster.processes to that.")
        torch.cuda.set_device(device)
    dist.init_process_group("gloo" if device.type == "cpu" else "cpu:gloo,cuda:nccl", timeout=_PATIENCE)
    try:
        yield ShardedStrategy(config, device)
    finally:
        dist.destroy_process_group()


class ShardedStrategy(Strategy):
    def __init__(self, config: ClusterConfig, device: torch.device) -> None:
        super().__init__(config, device)
        self.rank, self.world_size = dist.get_rank(), dist.get_world_size()
        self._mesh = init_device_mesh(device.type, (self.world_size,))

    @property
    def _in_halves(self) -> bool:
        return False

    def _distribute(self, network: Network) -> Network:
        """Each process holds a slice of the weights and of the optimiser's state."""
        for module in (*getattr(network, "blocks", ()), network):
            fully_shard(module, mesh=self._mesh, reshard_after_forward=True)
        return network

    def all_reduce(self, value: float) -> float:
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
        self.barrier()

    def weights(self, network: nn.Module) -> dict[str, Tensor]:
        gathered = ((name, whole(tensor)) for name, tensor in network.state_dict().items())
        return {name: tensor.cpu() for name, tensor in gathered if self.is_main}
