"""The two things that the transformer chooses: a sprite's pose, and a display's picture."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .displays import PICTURES, SUCCESSORS, Displays
from .sheet import EMBEDDING_WIDTH, Sheet
from .tables import Tables

_TAG_WIDTH, _LIKELY, _PAIR_WIDTH = 32, 8, 8
_STAY_LOGIT, _NEVER = 3, -30


def _look_up(table: Tensor, numbers: Tensor) -> Tensor:
    return F.embedding(numbers.long(), table)


class PoseChoice(Tables):
    """A pose is known by its look, so what is learnt of one carries over to those like it, of any identity."""

    features: Tensor
    """[sprites, n]: a sheet's embeddings, and a random tag that tells apart those that are nearly the same."""
    priors: Tensor
    """[rows, poses]: logits that rule out the places in a row that hold no sprite."""

    def __init__(self, poses: int, width: int) -> None:
        super().__init__()
        self.poses, features = poses, EMBEDDING_WIDTH + _TAG_WIDTH
        self.register_buffer("features", torch.zeros(poses, features))
        self.register_buffer("priors", torch.zeros(1, poses))
        self.inputs, self.outputs = nn.Linear(features, width), nn.Linear(features, width)

    def adopt(self, sheet: Sheet) -> None:
        tags = F.normalize(torch.randn(len(sheet.embeddings), _TAG_WIDTH), dim=1)
        unused = (sheet.colours[:, 3].amax(dim=1) == 0).view(-1, self.poses) & (torch.arange(self.poses) > 0)
        self.fill(features=torch.cat([sheet.embeddings, tags / 2], dim=1), priors=_NEVER * unused)

    def embeddings(self, rows: Tensor | None, poses: Tensor) -> Tensor:
        return _look_up(self.features[:, :EMBEDDING_WIDTH], self._sprites(rows, poses))

    def read(self, rows: Tensor | None, poses: Tensor) -> Tensor:
        return _look_up(self.inputs(12 * self.features.type_as(self.inputs.weight)).float(), self._sprites(rows, poses))

    def odds(self, outputs: Tensor, rows: Tensor | None, last: Tensor) -> Tensor:
        """A head's `outputs` [B, L, 4, players, width + 1] after the poses `last` -> logits. A clip has one pair."""
        keys = self.outputs(4 * self.features.type_as(self.outputs.weight)).float().view(*self.priors.shape, -1)
        if rows is None:
            logits = outputs[..., 1:] @ keys[0].T + self.priors[0]
        else:
            pairs = rows[:, 0, 0].long()
            theirs = _look_up(keys.flatten(1), pairs).view(*pairs.shape, self.poses, -1)
            logits = torch.einsum("bltpe,bpke->bltpk", outputs[..., 1:], theirs) + self.priors[pairs][:, None, None]
        same = torch.arange(self.poses, device=last.device) == last[..., None]
        return torch.addcmul(logits, same.float(), _STAY_LOGIT + outputs[..., :1])

    def choose(self, logits: Tensor, rows: Tensor | None) -> Tensor:
        """The pose with the most chance between it and its like. One move must not lose for having several pictures."""
        logits, poses = logits.topk(_LIKELY, dim=-1)
        embeddings = self.embeddings(None if rows is None else rows[..., None], poses)
        alike = torch.maximum(
            (2.5 * embeddings @ embeddings.mT - 1.5).clamp(min=0), torch.eye(_LIKELY, device=poses.device)
        )
        best = (alike * logits.softmax(dim=-1)[..., None, :]).sum(dim=-1).argmax(dim=-1, keepdim=True)
        return poses.gather(-1, best)[..., 0].float()

    def _sprites(self, rows: Tensor | None, poses: Tensor) -> Tensor:
        # Random latents, as a benchmark has, must not reach beyond the table.
        return (poses if rows is None else rows * self.poses + poses).clamp(0, len(self.features) - 1)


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
        return _look_up(self.inputs, self._numbers(pictures)).float()

    def odds(self, outputs: Tensor, last: Tensor) -> Tensor:
        """A head's `outputs` [B, L, 4, displays, n] after the pictures `last` [B, L, 1, displays]."""
        numbers = self._numbers(last)
        pairs = _look_up(self.pairs.view(len(self.priors), -1), numbers[:, :, 0]).float()
        pairs = torch.unflatten(pairs, -1, (SUCCESSORS, -1))
        particular = torch.einsum("bltde,bldse->bltds", outputs[..., -_PAIR_WIDTH:], pairs)
        return _look_up(self.priors, numbers) + outputs[..., :-_PAIR_WIDTH] + F.pad(particular, (1, 0))

    def choose(self, logits: Tensor, last: Tensor) -> Tensor:
        successors = _look_up(self.successors, self._numbers(last)).expand_as(logits[..., 1:])
        changed = successors.gather(-1, logits[..., 1:].argmax(dim=-1, keepdim=True))[..., 0]
        return torch.where(logits[..., 0] > 0, changed, last)

    def error(self, logits: Tensor, real: Tensor, last: Tensor) -> Tensor:
        changed = real != last
        wanted = (_look_up(self.successors, self._numbers(last)) == real[..., None]) & changed[..., None]
        whether = F.binary_cross_entropy_with_logits(logits[..., 0], changed.float(), reduction="none")
        return (whether - (logits[..., 1:].log_softmax(dim=-1) * wanted).sum(dim=-1) / 2).sum(dim=-1).mean()

    def _numbers(self, pictures: Tensor) -> Tensor:
        return pictures.clamp(0, PICTURES - 1) + PICTURES * torch.arange(pictures.shape[-1], device=pictures.device)
