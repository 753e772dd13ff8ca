"""The one training loop. It resumes from its checkpoint to the same weights as a run that never stopped."""

import time
from collections import defaultdict
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from statistics import fmean

import torch
from filelock import FileLock
from torch import Tensor

from ..episodes.progress import progress
from ..episodes.stored import remove_partials
from ..models.weights import load_tensors, save_tensors
from .halves import Map, side_by_side, split
from .objective import Objective, Update

Log = Callable[[int, dict[str, float]], None]
CHECKPOINT_FILE = "checkpoint.safetensors"
_WARM_UP_STEPS, _DECAY_SHARE = 20, 0.6
_REPORTS, _VALIDATIONS = 100, 10


def rate_share(step: int, steps: int) -> float:
    """A short warm-up, a plateau, and a straight line down to zero."""
    return min((step + 1) / _WARM_UP_STEPS, 1, (1 - step / steps) / _DECAY_SHARE)


def train(objective: Objective, checkpoints: Path, log: Log, checkpoint_seconds: float = 30) -> None:
    """Run the objective's remaining steps. `checkpoints` must be a folder for these parameters and inputs alone."""
    checkpoints.mkdir(parents=True, exist_ok=True)
    path, steps = checkpoints / CHECKPOINT_FILE, objective.steps
    with FileLock(checkpoints / "lock"):
        remove_partials(checkpoints)
        first = _restore(objective, load_tensors(path)) if path.exists() else 0
        recent: dict[str, list[float]] = defaultdict(list)
        saved = time.monotonic()
        with progress(objective.name, steps, first) as bar, side_by_side(objective.device) as each:
            for done in range(first + 1, steps + 1):
                for update in objective.updates(done - 1):
                    recent[update.name].append(_apply(objective, update, done - 1, each))
                if _is_due(done, steps, _REPORTS):
                    means = {name: fmean(values) for name, values in recent.items()}
                    log(done, means | (objective.validate() if _is_due(done, steps, _VALIDATIONS) else {}))
                    bar.set_postfix(means, refresh=False)
                    recent.clear()
                if done == steps or time.monotonic() - saved >= checkpoint_seconds:
                    save_tensors(path, _state(objective, done))
                    saved = time.monotonic()
                bar.update()


def _apply(objective: Objective, update: Update, step: int, each: Map) -> float:
    """Make one update, and return its loss."""
    optimizer = objective.optimizers[update.name]

    def part(samples: range) -> tuple[float, tuple[Tensor, ...]]:
        loss = update.loss(objective.draws(step, update.purpose, samples)) * (len(samples) / objective.batch)
        return loss.item(), torch.autograd.grad(loss, optimizer.parameters, materialize_grads=True)

    losses, gradients = zip(*each(part, split(objective.batch, objective.device)), strict=True)
    summed = [reduce(torch.add, parts) for parts in zip(*gradients, strict=True)]
    optimizer.descend(summed, rate_share(step, objective.steps), each)
    return float(sum(losses))


def _is_due(done: int, steps: int, times: int) -> bool:
    return done * times // steps > (done - 1) * times // steps


def _state(objective: Objective, done: int) -> dict[str, Tensor]:
    groups = {"weights": objective.trained.state_dict()} | {
        name: own.state() for name, own in objective.optimizers.items()
    }
    tensors = {f"{group}/{name}": tensor for group, members in groups.items() for name, tensor in members.items()}
    return tensors | {"done": torch.tensor(done)}


def _restore(objective: Objective, tensors: dict[str, Tensor]) -> int:
    def group(name: str) -> dict[str, Tensor]:
        return {key.removeprefix(f"{name}/"): tensor for key, tensor in tensors.items() if key.startswith(f"{name}/")}

    objective.trained.load_state_dict(group("weights"))
    for name, optimizer in objective.optimizers.items():
        optimizer.load_state(group(name))
    return int(tensors["done"])
