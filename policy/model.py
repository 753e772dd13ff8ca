"""A small network that predicts one player's next chord from a sliding window of past ones."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import cast

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional as F

from ..episodes.keys import Keys, cancel_opposites
from ..episodes.stored import Document
from .config import PolicyConfig
from .corpus import CHORDS, to_keys

_EMBEDDING = 16
_CHANGES = 3
_ALL_KEYS = to_keys(np.arange(CHORDS, dtype=np.uint8))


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
            nn.Linear(2 * _CHANGES * _EMBEDDING, config.width),
            nn.GELU(),
            nn.Linear(config.width, config.width),
            nn.GELU(),
            nn.Linear(config.width, CHORDS + 1),
        )
        nn.init.normal_(self.chord.weight, std=0.3)
        nn.init.normal_(self.length.weight, std=0.3)
        legal = (cancel_opposites(_ALL_KEYS) == _ALL_KEYS).all(axis=1)
        self.register_buffer("legal", torch.from_numpy(legal), persistent=False)

    def forward(self, past: Tensor) -> Tensor:
        """Chords [B, window], oldest first -> logits [B, 256] of the next."""
        recent = past.flip(1)
        hold_index = F.pad((recent[:, 1:] != recent[:, :-1]).cumsum(dim=1), (1, 0))
        member = hold_index[:, None] == torch.arange(_CHANGES)[:, None]
        chords, lengths = (member * recent[:, None]).amax(dim=2), member.sum(dim=2)
        output = self.layers(torch.cat([self.chord(chords), self.length(lengths)], dim=-1).flatten(1))
        logits = output[:, :CHORDS].scatter_add(1, recent[:, :1], output[:, CHORDS:])
        return cast(Tensor, logits.masked_fill(~self.legal, -torch.inf))

    def sample(self, count: int, rows: int, seed: int) -> Keys:
        """`count` single-player traces [count, rows, 8]."""
        return np.stack(list(islice(self.stream(count, seed), rows)), axis=1)

    @torch.inference_mode()
    def stream(self, count: int, seed: int) -> Iterator[Keys]:
        """The rows [count, 8] of `count` single players, without end."""
        generator = torch.Generator().manual_seed(seed)
        past = torch.zeros(count, self.config.window, dtype=torch.long)
        while True:
            chords = torch.multinomial(self(past).softmax(dim=1), 1, generator=generator)
            past = torch.cat([past[:, 1:], chords], dim=1)
            yield to_keys(chords[:, 0].numpy().astype(np.uint8))

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        save_file(self.state_dict(), folder / "policy.safetensors")
        _Header(config=self.config).write(folder / "policy.json")

    @classmethod
    def load(cls, folder: Path) -> "Policy":
        policy = cls(_Header.read(folder / "policy.json").config)
        policy.load_state_dict(load_file(folder / "policy.safetensors"))
        return policy
