"""A stage's checkpoint: one safetensors file from one process, or a folder of shards from a cluster.

Either resumes on any number of processes.
"""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ..models.weights import load_tensors
from .objective import Objective
from .optimizers import shaped_like

CHECKPOINT_FILE = "checkpoint.safetensors"
_SHARDED = "step-"


def sharded_name(done: int) -> str:
    return f"{_SHARDED}{done:08}"


def sharded_checkpoints(folder: Path) -> dict[int, Path]:
    return {int(path.name.removeprefix(_SHARDED)): path for path in folder.glob(f"{_SHARDED}*")}


def state_of(objective: Objective[Any]) -> dict[str, Tensor]:
    """The tensors themselves, so that writing to them restores them. Frozen weights come from the stage's input."""
    weights = objective.trained.state_dict(keep_vars=True)
    frozen = {name for name, each in weights.items() if isinstance(each, nn.Parameter) and not each.requires_grad}
    groups = {"weights": {name: each.detach() for name, each in weights.items() if name not in frozen}} | {
        name: optimizer.state() for name, optimizer in objective.optimizers.items()
    }
    return {f"{group}/{name}": tensor for group, members in groups.items() for name, tensor in members.items()}


@torch.no_grad()
def restore(objective: Objective[Any], folder: Path) -> int:
    """From the latest checkpoint, if there is one. Gives the steps done."""
    state, sharded = state_of(objective), sharded_checkpoints(folder)
    saved = load_tensors(folder / CHECKPOINT_FILE) if (folder / CHECKPOINT_FILE).exists() else {}
    done = int(saved.pop("done", 0))
    if max(sharded, default=0) > done:
        from .shards import load_shards

        load_shards(state, sharded[max(sharded)])
        return max(sharded)
    for name, tensor in saved.items():
        state[name].copy_(shaped_like(state[name], tensor))
    return done
