"""Player Association (paper, 3.2.3): one injection site, which binds each player's keys to that player's fighter.

Every site takes tokens [B, L, S, width], key latents [B, L, streams, 3, control_width] and identity tokens
[B, players, N, control_width], and returns the tokens. There may be any number of players.
"""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .keyboard import CrossAttention, KeyInjection
from .rolling_cache import KV
from .transformer_config import Association, TransformerConfig


def normalise(x: Tensor) -> Tensor:
    return F.layer_norm(x, x.shape[-1:], eps=1e-6)


class Site(nn.Module):
    def remember(self, identities: Tensor) -> Tensor | KV:
        """What `forward` also takes in place of the identity tokens, worked out once for a match."""
        return identities


class SerialAssociation(Site):
    """The paper's form: for each player in turn, attend to the portrait, then inject that player's keys."""

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.identity = CrossAttention(config)
        self.keys = KeyInjection(config)

    def remember(self, identities: Tensor) -> KV:
        return self.identity.remember(identities)

    def forward(self, x: Tensor, key_latents: Tensor, identities: Tensor | KV) -> Tensor:
        portraits = self.remember(identities) if isinstance(identities, Tensor) else identities
        for player, keys in enumerate(key_latents.unbind(2)):
            portrait = portraits[0][:, player], portraits[1][:, player]
            x = x + self.identity(normalise(x).flatten(1, 2), portrait).view_as(x)
            x = x + self.keys(normalise(x), keys)
        return x


class RoutedAssociation(Site):
    """A player's keys reach only the tokens that match the portrait, and the identity is put in one place a latent."""

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.query = nn.Linear(config.width, config.control_width)
        self.placement = nn.Linear(config.control_width, config.width)
        self.keys = KeyInjection(config)

    def forward(self, x: Tensor, key_latents: Tensor, identities: Tensor) -> Tensor:
        tokens, identity = normalise(x), identities.mean(dim=2)
        logits = torch.einsum("blsd,bpd->blps", self.query(tokens), identity) * identity.shape[-1] ** -0.5
        routed = (logits.sigmoid()[..., None] * self.keys(tokens[:, :, None], key_latents)).sum(dim=2)
        placed = torch.einsum("blps,bpd->blsd", 2 * logits.softmax(dim=-1), self.placement(identity))
        return cast(Tensor, x + routed + placed)


class NoAssociation(Site):
    """The paper's ablation: all 16 keys in one stream, and no portraits."""

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.keys = KeyInjection(config)

    def forward(self, x: Tensor, key_latents: Tensor, identities: Tensor) -> Tensor:
        return cast(Tensor, x + self.keys(normalise(x), key_latents[:, :, 0]))


SITES: dict[Association, type[SerialAssociation | RoutedAssociation | NoAssociation]] = {
    "paper": SerialAssociation,
    "routed": RoutedAssociation,
    "none": NoAssociation,
}
