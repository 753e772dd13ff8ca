"""One network's optimiser: Muon for its hidden matrices and AdamW for the rest, or AdamW alone."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from ..episodes.errors import WanToFightError
from .halves import Map

_MOMENTUM = 0.9
_SMALLEST_SIDE = 24
_GRADIENT_LIMIT = 1.0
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

    def __init__(self, parameters: list[nn.Parameter]) -> None:
        self.parameters = parameters
        self.momenta = [torch.zeros_like(parameter) for parameter in parameters]

    def step(self, rate: float, each: Map) -> None:
        by_shape = defaultdict(list)
        for parameter, momentum in zip(self.parameters, self.momenta, strict=True):
            by_shape[parameter.shape].append((parameter, parameter.grad, momentum))
        # The most work first, so that threads finish together.
        groups = sorted(by_shape.values(), key=lambda group: -len(group) * group[0][0].numel())
        list(each(partial(_step_alike, rate=rate), groups))


@torch.no_grad()
def _step_alike(group: list[tuple[Tensor, Tensor, Tensor]], rate: float) -> None:
    """Update (parameter, gradient, momentum) triples of one shape."""
    directions = [
        gradient.lerp(momentum.lerp_(gradient, 1 - _MOMENTUM), _MOMENTUM).flatten(1) for _, gradient, momentum in group
    ]
    stacked = torch.stack(directions)
    updates = orthogonalise(stacked.mT).mT if stacked.shape[1] > stacked.shape[2] else orthogonalise(stacked)
    for (parameter, _, _), update in zip(group, updates, strict=True):
        parameter.sub_(update.reshape(parameter.shape), alpha=rate * 0.2 * max(update.shape) ** 0.5)


class Optimizer:
    def __init__(self, parameters: Iterable[nn.Parameter], kind: str, rate: float, beta1: float = 0.9) -> None:
        self.parameters, self.rate = list(parameters), rate

        def is_matrix(parameter: Tensor) -> bool:
            return kind == "muon" and parameter.ndim > 1 and min(parameter.flatten(1).shape) >= _SMALLEST_SIDE

        self.muon = Muon([parameter for parameter in self.parameters if is_matrix(parameter)])
        others = [parameter for parameter in self.parameters if not is_matrix(parameter)]
        self.adamw = torch.optim.AdamW(others, rate, betas=(beta1, 0.99), weight_decay=0, fused=True)

    def descend(self, gradients: Sequence[Tensor], rate_share: float, each: Map = map) -> None:
        """One update against `gradients`, one for each parameter, at `rate_share` of the full rate."""
        for parameter, gradient in zip(self.parameters, gradients, strict=True):
            parameter.grad = gradient.contiguous()
        if not nn.utils.clip_grad_norm_(self.parameters, _GRADIENT_LIMIT).isfinite():
            raise WanToFightError("Training diverged: the gradient is not finite. Lower this stage's rate.")
        self.adamw.param_groups[0]["lr"] = self.rate * rate_share
        self.adamw.step()
        self.muon.step(self.rate * rate_share, each)
        for parameter in self.parameters:
            parameter.grad = None

    def state(self) -> dict[str, Tensor]:
        tensors = {f"muon.{index}": momentum for index, momentum in enumerate(self.muon.momenta)}
        for index, values in self.adamw.state_dict()["state"].items():
            tensors |= {f"adamw.{index}.{name}": value for name, value in values.items()}
        return tensors

    def load_state(self, tensors: dict[str, Tensor]) -> None:
        adamw: dict[int, dict[str, Any]] = defaultdict(dict)
        for key, value in tensors.items():
            kind, index, *name = key.split(".")
            if kind == "muon":
                self.muon.momenta[int(index)].copy_(value)
            else:
                adamw[int(index)][name[0]] = value
        self.adamw.load_state_dict({**self.adamw.state_dict(), "state": dict(adamw)})
