"""One network's optimiser: Muon for its hidden matrices and AdamW for the rest, or AdamW alone."""

import math
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn

from ..episodes.errors import WanToFightError
from .config import LoopConfig
from .halves import Map

_SMALLEST_SIDE = 24
# The factors of s, s^3 and s^5. Each is the minimax fit to 1 on what the one before leaves of 0.01 to 1, as in Amsel
# et al.'s Polar Express, so three steps do the work of the usual five.
_POLYNOMIALS = ((8.0172, -22.941, 16.6113), (3.6267, -2.6885, 0.5245), (2.6648, -1.964, 0.4444))


def orthogonalise(matrices: Tensor) -> Tensor:
    """Push the singular values of wide `matrices` [N, rows, columns] toward 1, by Newton-Schulz steps."""
    x: Tensor = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp_min(1e-12)
    for linear, cubic, quintic in _POLYNOMIALS:
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic), x, beta=linear)
    return x


class Muon:
    """Orthogonalised Nesterov momentum, scaled so that it takes AdamW's rates.

    `torch.optim.Muon` refuses convolutions and iterates in bfloat16, which most CPUs emulate slowly.
    """

    def __init__(self, parameters: list[nn.Parameter], beta: float, decay: float = 0) -> None:
        self.parameters, self.beta, self.decay = parameters, beta, decay
        self.momenta = [torch.zeros_like(parameter) for parameter in parameters]

    def step(self, rate: float, each: Map) -> None:
        by_shape = defaultdict(list)
        for parameter, momentum in zip(self.parameters, self.momenta, strict=True):
            by_shape[parameter.shape].append((parameter, parameter.grad, momentum))
        # The most work first, so that threads finish together.
        groups = sorted(by_shape.values(), key=lambda group: -len(group) * group[0][0].numel())
        list(each(partial(_step_alike, rate=rate, beta=self.beta, decay=self.decay), groups))


@torch.no_grad()
def _step_alike(group: list[tuple[Tensor, Tensor, Tensor]], rate: float, beta: float, decay: float) -> None:
    """Update (parameter, gradient, momentum) triples of one shape."""
    directions = [
        whole(gradient.lerp(momentum.lerp_(gradient, 1 - beta), beta)).flatten(1) for _, gradient, momentum in group
    ]
    stacked = torch.stack(directions)
    updates = orthogonalise(stacked.mT).mT if stacked.shape[1] > stacked.shape[2] else orthogonalise(stacked)
    for (parameter, _, _), update in zip(group, updates, strict=True):
        step = shaped_like(parameter, update.reshape(parameter.shape))
        parameter.mul_(1 - rate * decay).sub_(step, alpha=rate * 0.2 * max(update.shape) ** 0.5)


def whole(tensor: Any) -> Tensor:
    """A tensor that is sharded over processes, gathered. Any other, as it is."""
    gathered: Tensor = tensor.full_tensor() if hasattr(tensor, "full_tensor") else tensor
    return gathered


def shaped_like(model: Any, tensor: Tensor) -> Tensor:
    """This process's slice of `tensor`, if `model` is sharded."""
    if not hasattr(model, "full_tensor"):
        return tensor
    from torch.distributed.tensor import distribute_tensor

    return distribute_tensor(tensor, model.device_mesh, model.placements, src_data_rank=None)


class Optimizer:
    def __init__(
        self,
        network: nn.Module,
        config: LoopConfig,
        boost: Callable[[str], float] = lambda _: 1,
    ) -> None:
        """`boost` gives, from a parameter's name, how many times the rate it learns at."""
        learning = {name: parameter for name, parameter in network.named_parameters() if parameter.requires_grad}
        self.parameters, self.rate, self._clip = list(learning.values()), config.rate, config.clip
        matrices: dict[float, list[nn.Parameter]] = defaultdict(list)
        others: dict[float, list[nn.Parameter]] = defaultdict(list)
        for name, parameter in learning.items():
            sides = len(parameter), parameter.numel() // len(parameter)
            is_matrix = config.optimizer == "muon" and min(sides) >= _SMALLEST_SIDE
            (matrices if is_matrix else others)[boost(name)].append(parameter)
        self.muons = {times: Muon(group, config.betas[0], config.weight_decay) for times, group in matrices.items()}
        groups = [{"params": group, "boost": times} for times, group in others.items()]
        self.adamw = torch.optim.AdamW(groups, config.rate, betas=config.betas, weight_decay=0, fused=True)
        # AdamW would wait for its first step, but a checkpoint is read into tensors that exist.
        for parameter in chain.from_iterable(others.values()):
            moments = {name: torch.zeros_like(parameter) for name in ("exp_avg", "exp_avg_sq")}
            self.adamw.state[parameter] = {"step": torch.zeros((), device=parameter.device), **moments}

    def descend_on(self, loss: float, rate_share: float, each: Map = map) -> float:
        """One update against the parameters' gradients of `loss`, at `rate_share` of the full rate. Returns `loss`."""
        norm = float(whole(nn.utils.clip_grad_norm_(self.parameters, self._clip)))
        if not math.isfinite(loss + norm):
            raise WanToFightError(
                "Training diverged: the loss or its gradient is not finite. The last checkpoint is kept. "
                "Lower this stage's rate."
            )
        for group in self.adamw.param_groups:
            group["lr"] = self.rate * rate_share * group["boost"]
        self.adamw.step()
        for times, muon in self.muons.items():
            muon.step(self.rate * rate_share * times, each)
        for parameter in self.parameters:
            parameter.grad = None
        return loss

    def state(self) -> dict[str, Tensor]:
        momenta = chain.from_iterable(muon.momenta for muon in self.muons.values())
        tensors = {f"muon.{index}": momentum for index, momentum in enumerate(momenta)}
        for index, values in enumerate(self.adamw.state.values()):
            tensors |= {f"adamw.{index}.{name}": value for name, value in values.items()}
        return tensors
