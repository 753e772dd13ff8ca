"""How the transformer reads a sprite's pose, and chooses the next."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..tables import Tables, look_up
from .sheet import EMBEDDING_WIDTH, Sheet

_TAG_WIDTH, _LIKELY = 32, 8
_STAY_LOGIT, _NEVER = 3, -30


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
        return look_up(self.features[:, :EMBEDDING_WIDTH], self._sprites(rows, poses))

    def read(self, rows: Tensor | None, poses: Tensor) -> Tensor:
        return look_up(self.inputs(12 * self.features.type_as(self.inputs.weight)).float(), self._sprites(rows, poses))

    def odds(self, outputs: Tensor, rows: Tensor | None, last: Tensor) -> Tensor:
        """A head's `outputs` [B, L, 4, players, width + 1] after the poses `last` -> logits. A clip has one pair."""
        keys = self.outputs(4 * self.features.type_as(self.outputs.weight)).float().view(*self.priors.shape, -1)
        if rows is None:
            logits = outputs[..., 1:] @ keys[0].T + self.priors[0]
        else:
            pairs = rows[:, 0, 0].long()
            theirs = look_up(keys.flatten(1), pairs).view(*pairs.shape, self.poses, -1)
            logits = torch.einsum("bltpe,bpke->bltpk", outputs[..., 1:], theirs) + self.priors[pairs][:, None, None]
        same = torch.arange(self.poses, device=last.device) == last[..., None]
        return torch.addcmul(logits, same.float(), _STAY_LOGIT + outputs[..., :1])

    def choose(self, logits: Tensor, rows: Tensor | None) -> Tensor:
        """The pose with the most chance between it and its like. One move must not lose for having several pictures.

        Nor must being shown lose for having many poses, so the first, which is nothing, needs over half the chance.
        """
        unseen, chances = torch.split(logits.softmax(dim=-1), [1, self.poses - 1], dim=-1)
        chances, poses = F.pad(chances, (1, 0)).topk(_LIKELY, dim=-1)
        embeddings = self.embeddings(None if rows is None else rows[..., None], poses)
        alike = torch.maximum(
            (2.5 * embeddings @ embeddings.mT - 1.5).clamp(min=0), torch.eye(_LIKELY, device=poses.device)
        )
        best = (alike * chances[..., None, :]).sum(dim=-1).argmax(dim=-1, keepdim=True)
        return (poses.gather(-1, best) * (unseen <= 0.5))[..., 0].float()

    def _sprites(self, rows: Tensor | None, poses: Tensor) -> Tensor:
        # Random latents, as a benchmark has, must not reach beyond the table.
        return (poses if rows is None else rows * self.poses + poses).clamp(0, len(self.features) - 1)
