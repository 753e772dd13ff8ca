"""The opponent's network, and its export with all that lies between a frame and its keys."""

from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from ..episodes.keys import PLAYERS
from ..episodes.stored import atomic, file_hash, remove
from ..models.backends.export import trace, without_notes
from ..models.bundle import Bundle
from .additions import origin_of
from .config import OpponentConfig
from .moves import BY_SIDE, MOVES
from .opponent import INPUTS, OUTPUTS, OpponentHeader
from .sight import Sight
from .view import MEMORY, NUMBERS, PICTURE, view_of

FEATURES = 128
_PATCH, _PATCH_WIDTH = 4, 12


class Trunk(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.picture = nn.Sequential(
            nn.Unflatten(1, PICTURE), nn.Conv2d(PICTURE[0], _PATCH_WIDTH, _PATCH, _PATCH), nn.ReLU(), nn.Flatten()
        )
        inputs = _PATCH_WIDTH * PICTURE[1] * PICTURE[2] // _PATCH**2 + NUMBERS
        self.mix = nn.Sequential(nn.Linear(inputs, FEATURES), nn.ReLU(), nn.Linear(FEATURES, FEATURES), nn.ReLU())

    def forward(self, observations: Tensor) -> Tensor:
        seen = self.picture(observations[:, :-NUMBERS])
        features: Tensor = self.mix(torch.cat([seen, observations[:, -NUMBERS:]], dim=1))
        return features


class Agent(nn.Module):
    moves: Tensor

    def __init__(self, sight: Sight, policy: nn.Module) -> None:
        """`policy` turns observations into the moves' logits."""
        super().__init__()
        self.sight, self.policy = sight, policy
        self.register_buffer("moves", torch.from_numpy(BY_SIDE).flatten(0, 1).float())

    def forward(self, frame: Tensor, identities: Tensor, memory: Tensor, chance: Tensor) -> tuple[Tensor, Tensor]:
        view = view_of(self.sight(frame[None], identities[None].long()), memory[None])
        below = self.policy(view.observations).softmax(dim=1).cumsum(dim=1)[:, :-1] < chance
        move = below.float().sum(dim=1).long()
        keys = self.moves.index_select(0, view.sides * len(MOVES) + move)[0] > 0
        return keys, view.remember(memory[None], move)[0]


def save_opponent(agent: Agent, bundle: Bundle, training: OpponentConfig | None, seed: int, folder: Path) -> None:
    frame = torch.tensor(bundle.cast.starts[0].frame)
    inputs = [frame, torch.arange(PLAYERS, dtype=torch.int32), torch.zeros(MEMORY), torch.zeros(1)]
    model = without_notes(trace(agent, inputs, INPUTS, OUTPUTS))
    remove(folder)
    with atomic(folder) as partial:
        partial.mkdir()
        onnx.save(model, graph := partial / OpponentHeader.WEIGHTS)
        OpponentHeader(**origin_of(bundle), hash=file_hash(graph), memory=MEMORY, training=training, seed=seed).save(
            partial
        )
