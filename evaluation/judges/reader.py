"""The state reader: from one frame and the players' identities, each fighter's presence, place, action and health.

Each identity has a map of where it is. Its box, its action and whether it is whole are read at the map's peak, and a
second peak elsewhere means that it is doubled. In a game that has them, it also reads projectiles and the round clock.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...episodes.frames import Frames, resize
from ...episodes.keys import PLAYERS
from ...episodes.stored import Document
from ...models.codecs.parts import Residual
from ...models.weights import load_weights, save_tensors
from ..suites.tracks import Track
from .clock import ClockFaces
from .examples import READER_SIZE

GRID = (READER_SIZE[0] // 4, READER_SIZE[1] // 4)
FIGHTER_CELLS = 2
"""A peak further than this from the first is another fighter."""
_HEADER_FILE, _WEIGHTS_FILE = "reader.json", "reader.safetensors"
_BLOCKS, _BATCH = 3, 64
_FAINTEST_PEAK = -2
"""As a logit. Below it the identity is not on screen, however sound the fighter at its peak."""


class ReaderHeader(Document):
    width: int
    identities: tuple[str, ...]
    """Empty for a game with no telemetry, which has no reader."""
    actions: tuple[str, ...]
    least_loss: float | None
    """The least health that a hit takes. None for a game that shows none being lost."""
    projectiles: bool = False
    times: tuple[int, ...] = ()
    """Those that it has seen on the round clock."""

    def save(self, folder: Path) -> None:
        self.write(folder / _HEADER_FILE)


class Findings(NamedTuple):
    """For each frame and player."""

    whole: Tensor
    boxes: Tensor
    actions: Tensor


class Reader(nn.Module):
    stage: Tensor
    cells: Tensor

    def __init__(self, header: ReaderHeader) -> None:
        super().__init__()
        self.header, width = header, header.width
        self.trunk = nn.Sequential(
            nn.Conv2d(3, width // 2, 4, 2, 1),
            nn.SiLU(),
            nn.Conv2d(width // 2, width, 4, 2, 1),
            *(Residual(width, width) for _ in range(_BLOCKS)),
        )
        self.maps = nn.Linear(width, len(header.identities))
        nn.init.constant_(self.maps.bias, -4)
        self.identity = nn.Embedding(len(header.identities), width)
        self.head = nn.Sequential(
            nn.Linear(2 * width, 4 * width), nn.SiLU(), nn.Linear(4 * width, 1 + 4 + len(header.actions))
        )
        self.gauges = nn.Sequential(nn.Linear(width, 2), nn.Flatten(), nn.Linear(2 * GRID[0] * GRID[1], PLAYERS))
        self.thrown = nn.Linear(width, 1) if header.projectiles else None
        if self.thrown is not None:
            nn.init.constant_(self.thrown.bias, -4)
        self.clock = ClockFaces(header.times) if header.times else None
        self.register_buffer("stage", torch.zeros(*READER_SIZE[::-1], 3, dtype=torch.uint8))
        rows, columns = torch.cartesian_prod(torch.arange(GRID[1]), torch.arange(GRID[0])).T
        self.register_buffer("cells", torch.stack([columns, rows], dim=1) + 0.5, persistent=False)

    def features(self, frames: Tensor) -> Tensor:
        """uint8 [B, H, W, 3] -> [B, cells, width]."""
        x: Tensor = self.trunk(((frames.float() - self.stage) / 64).permute(0, 3, 1, 2))
        return x.permute(0, 2, 3, 1).flatten(1, 2)

    def health(self, features: Tensor) -> Tensor:
        health: Tensor = 0.5 + self.gauges(features) / 8
        return health

    def findings(self, features: Tensor, identities: Tensor, peaks: Tensor) -> Findings:
        """At the cells `peaks`. Those and `identities` are [B, players]. `whole` and `actions` are logits."""
        picked = features[torch.arange(len(features))[:, None], peaks]
        output = self.head(torch.cat([F.layer_norm(picked, picked.shape[-1:]), self.identity(identities)], dim=-1))
        boxes = (self.cells[peaks].repeat(1, 1, 2) + output[..., 1:5]) / output.new_tensor(GRID * 2)
        return Findings(output[..., 0], boxes, output[..., 5:])

    @torch.inference_mode()
    def read(self, video: Frames, names: Sequence[str]) -> Track:
        """`video` is [T, H, W, 3] at any size, and `names` are its players'. A repeated frame is read once."""
        is_new = np.append(True, (video[1:] != video[:-1]).any(axis=(1, 2, 3)))
        pictures = np.stack([resize(frame, READER_SIZE) for frame in video[is_new]])
        frames, places = torch.from_numpy(pictures).to(self.stage.device), is_new.cumsum() - 1
        identities = torch.tensor([self.header.identities.index(name) for name in names], device=frames.device)
        parts = [self._read(batch, identities) for batch in torch.split(frames, _BATCH)]
        whole, boxes, health, actions, *rest = (
            torch.cat(column).cpu().numpy()[places] for column in zip(*parts, strict=True)
        )
        health = np.full_like(health, np.nan) if self.header.least_loss is None else health
        return Track(whole, boxes, health, np.array(self.header.actions)[actions], *rest)

    def _read(self, frames: Tensor, identities: Tensor) -> tuple[Tensor, ...]:
        features = self.features(frames)
        maps = self.maps(features)[..., identities].mT
        peaks = maps.argmax(dim=-1)
        found = self.findings(features, identities.expand(len(frames), -1), peaks)
        far = (self.cells - self.cells[peaks][..., None, :]).abs().amax(dim=-1) > FIGHTER_CELLS
        doubled = ((maps > 0) & far).any(dim=-1)
        whole = (found.whole > 0) & (maps.amax(dim=-1) > _FAINTEST_PEAK) & ~doubled
        clock = maps.new_full([len(frames)], torch.nan) if self.clock is None else self.clock.read(frames)
        return whole, found.boxes, self.health(features), found.actions.argmax(dim=-1), self._in_flight(features), clock

    def _in_flight(self, features: Tensor) -> Tensor:
        """[B, players, 2]: the highest peaks of the projectiles' map, in any order, or NaN."""
        places = features.new_full((len(features), PLAYERS, 2), torch.nan)
        if self.thrown is not None:
            odds = self.thrown(features)[..., 0]
            for place in places.unbind(1):
                highest, peaks = odds.max(dim=-1, keepdim=True)
                place.copy_((self.cells[peaks[:, 0]] / odds.new_tensor(GRID)).where(highest > 0, torch.nan))
                odds = odds.where((self.cells - self.cells[peaks]).abs().amax(dim=-1) > 1, -torch.inf)
        return places

    def save(self, folder: Path) -> None:
        save_tensors(folder / _WEIGHTS_FILE, self.state_dict())
        self.header.save(folder)

    @classmethod
    def load(cls, folder: Path, device: torch.device) -> "Reader | None":
        if not (header := ReaderHeader.read(folder / _HEADER_FILE)).identities:
            return None
        reader = cls(header)
        load_weights(reader, folder / _WEIGHTS_FILE)
        return reader.to(device)
