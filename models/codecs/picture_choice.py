"""How a transformer reads the displays' pictures, and chooses the next."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .displays import PICTURES, SUCCESSORS, Displays
from .tables import look_up

_PAIR_WIDTH = 8


def choice_divergence(own: Tensor, wanted: Tensor) -> Tensor:
    """The mean Kullback-Leibler divergence between two sets of logits [..., choices]."""
    each = F.kl_div(own.log_softmax(dim=-1), wanted.log_softmax(dim=-1), reduction="none", log_target=True)
    return each.sum(dim=-1).mean()


class PictureChoice(nn.Module):
    """Whether a display changes is one question for all its pictures, so every hit teaches it."""

    width, outputs = 8, 1 + SUCCESSORS + _PAIR_WIDTH
    successors: Tensor
    priors: Tensor

    def __init__(self, displays: int) -> None:
        super().__init__()
        self.register_buffer("successors", torch.zeros(displays * PICTURES, SUCCESSORS))
        self.register_buffer("priors", torch.zeros(displays * PICTURES, 1 + SUCCESSORS))
        self.inputs = nn.Parameter(0.1 * torch.randn(displays * PICTURES, self.width))
        self.pairs = nn.Parameter(0.1 * torch.randn(displays * PICTURES * SUCCESSORS, _PAIR_WIDTH))

    def adopt(self, displays: Displays) -> None:
        self.successors.copy_(displays.successors.flatten(0, 1))
        self.priors.copy_(displays.odds.flatten(0, 1))

    def read(self, pictures: Tensor) -> Tensor:
        return look_up(self.inputs, self._numbers(pictures)).float()

    def odds(self, outputs: Tensor, last: Tensor) -> Tensor:
        """A head's `outputs` [B, L, 4, displays, n] after the pictures `last` [B, L, 1, displays]."""
        numbers = self._numbers(last)
        pairs = look_up(self.pairs.view(len(self.priors), -1), numbers[:, :, 0]).float()
        pairs = torch.unflatten(pairs, -1, (SUCCESSORS, -1))
        particular = torch.einsum("bltde,bldse->bltds", outputs[..., -_PAIR_WIDTH:], pairs)
        return look_up(self.priors, numbers) + outputs[..., :-_PAIR_WIDTH] + F.pad(particular, (1, 0))

    def choose(self, logits: Tensor, last: Tensor) -> Tensor:
        successors = look_up(self.successors, self._numbers(last)).expand_as(logits[..., 1:])
        changed = successors.gather(-1, logits[..., 1:].argmax(dim=-1, keepdim=True))[..., 0]
        return torch.where(logits[..., 0] > 0, changed, last)

    def error(self, logits: Tensor, real: Tensor, last: Tensor) -> Tensor:
        changed = real != last
        wanted = (look_up(self.successors, self._numbers(last)) == real[..., None]) & changed[..., None]
        whether = F.binary_cross_entropy_with_logits(logits[..., 0], changed.float(), reduction="none")
        return (whether - (logits[..., 1:].log_softmax(dim=-1) * wanted).sum(dim=-1) / 2).sum(dim=-1).mean()

    @staticmethod
    def divergence(own: Tensor, wanted: Tensor) -> Tensor:
        whether = choice_divergence(F.pad(own[..., :1], (1, 0)), F.pad(wanted[..., :1], (1, 0)))
        return whether + choice_divergence(own[..., 1:], wanted[..., 1:])

    def _numbers(self, pictures: Tensor) -> Tensor:
        return pictures.clamp(0, PICTURES - 1) + PICTURES * torch.arange(pictures.shape[-1], device=pictures.device)
