"""A small network that predicts one player's next chord from a sliding window of past ones."""

from pathlib import Path
from typing import cast

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional as F

from ..episodes.stored import Document
from .config import PolicyConfig
from .corpus import CHORDS
from .sampler import CHANGES, LEGAL, WEIGHTS_FILE, Sampler

_EMBEDDING = 16


class _Header(Document):
    config: PolicyConfig


class Policy(nn.Module):
    """Reads the window as its last few holds, each a chord and a length, which is how hands produce it."""

    legal: Tensor

    def __init__(self, config: PolicyConfig) -> None:
        super().__init__()
        self.config = config
        self.chord = nn.Embedding(CHORDS, _EMBEDDING)
        self.length = nn.Embedding(config.window + 1, _EMBEDDING)
        self.layers = nn.Sequential(
            nn.Linear(2 * CHANGES * _EMBEDDING, config.width),
            nn.GELU(),
            nn.Linear(config.width, config.width),
            nn.GELU(),
            nn.Linear(config.width, CHORDS + 1),
        )
        nn.init.normal_(self.chord.weight, std=0.3)
        nn.init.normal_(self.length.weight, std=0.3)
        self.register_buffer("legal", torch.from_numpy(LEGAL), persistent=False)

    def forward(self, past: Tensor) -> Tensor:
        """Chords [B, window], oldest first -> logits [B, 256] of the next."""
        recent = past.flip(1)
        hold_index = F.pad((recent[:, 1:] != recent[:, :-1]).cumsum(dim=1), (1, 0))
        member = hold_index[:, None] == torch.arange(CHANGES)[:, None]
        chords, lengths = (member * recent[:, None]).amax(dim=2), member.sum(dim=2)
        output = self.layers(torch.cat([self.chord(chords), self.length(lengths)], dim=-1).flatten(1))
        logits = output[:, :CHORDS].scatter_add(1, recent[:, :1], output[:, CHORDS:])
        return cast(Tensor, logits.masked_fill(~self.legal, -torch.inf))

    def sampler(self) -> Sampler:
        return Sampler({name: weight.numpy() for name, weight in self.state_dict().items()})

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        save_file(self.state_dict(), folder / WEIGHTS_FILE)
        _Header(config=self.config).write(folder / "policy.json")

    @classmethod
    def load(cls, folder: Path) -> "Policy":
        policy = cls(_Header.read(folder / "policy.json").config)
        policy.load_state_dict(load_file(folder / WEIGHTS_FILE))
        return policy
