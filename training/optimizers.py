"""One network's optimiser: Muon for its hidden matrices and AdamW for the rest, or AdamW alone."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from ..episodes.errors import WanToFightError

_MOMENTUM = 0.9
_SMALLEST_SIDE = 24
_GRADIENT_LIMIT = 1.0


def orthogonalise(matrices: Tensor) -> Tensor:
    """Push the singular values of wide `matrices` [N, rows, columns] toward 1, by Newton-Schulz steps."""
    x = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp_min(1e-12)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


class Muon:
    """Orthogonalised Nesterov momentum, scaled so that it takes AdamW's rates.

    `torch.optim.Muon` refuses convolutions and iterates in bfloat16, which most CPUs emulate slowly.
    """

    def __init__(self, parameters: list[nn.Parameter]) -> None:
        self.parameters = parameters
        self.momenta = [torch.zeros_like(parameter) for parameter in parameters]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        by_shape = defaultdict(list)
        for parameter, momentum in zip(self.parameters, self.momenta, strict=True):
            if parameter.grad is not None:
                momentum.lerp_(parameter.grad, 1 - _MOMENTUM)
                by_shape[parameter.shape].append((parameter, parameter.grad.lerp(momentum, _MOMENTUM).flatten(1)))
        for group in by_shape.values():
            stacked = torch.stack([direction for _, direction in group])
            tall = stacked.shape[1] > stacked.shape[2]
            updates = orthogonalise(stacked.mT).mT if tall else orthogonalise(stacked)
            for (parameter, _), update in zip(group, updates, strict=True):
                parameter.sub_(update.reshape(parameter.shape), alpha=rate * 0.2 * max(update.shape) ** 0.5)


class Optimizer:
    def __init__(self, parameters: Iterable[nn.Parameter], kind: str, rate: float, beta1: float = 0.9) -> None:
        self.parameters, self.rate = list(parameters), rate

        def is_matrix(parameter: Tensor) -> bool:
            return kind == "muon" and parameter.ndim > 1 and min(parameter.flatten(1).shape) >= _SMALLEST_SIDE

        self.muon = Muon([parameter for parameter in self.parameters if is_matrix(parameter)])
        others = [parameter for parameter in self.parameters if not is_matrix(parameter)]
        self.adamw = torch.optim.AdamW(others, rate, betas=(beta1, 0.99), weight_decay=0, fused=True)

    def descend(self, loss: Tensor, rate_share: float) -> None:
        """One update against `loss`, at `rate_share` of the full rate."""
        torch.autograd.backward(loss)
        if not nn.utils.clip_grad_norm_(self.parameters, _GRADIENT_LIMIT).isfinite():
            raise WanToFightError("Training diverged: the gradient is not finite. Lower this stage's rate.")
        self.adamw.param_groups[0]["lr"] = self.rate * rate_share
        self.adamw.step()
        self.muon.step(self.rate * rate_share)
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
