"""Trains the state reader on real frames, a part of which are spoilt."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F

from ...episodes.frames import Frames
from ...episodes.keys import PLAYERS
from ...training.objective import Objective, Update
from ...training.optimizers import Optimizer
from ...training.rng import BatchRng
from ..config import ReaderConfig
from ..suites.tracks import Flags, Numbers
from .backdrops import Backdrops, median_frame
from .examples import Examples
from .reader import FIGHTER_CELLS, GRID, Reader, ReaderHeader
from .spoiling import FAULTS, Spoilt, soften, spoil

_SPOILT_SHARE, _SOFTENED_SHARE = 0.4, 0.6
_PROJECTILE_WEIGHT = 3
_PEAK_SPREAD, _PEAK_REACH = 0.8, 1.2
"""In cells: the width of a map's peak, and how far from the centre the findings may be read."""


class _Example(NamedTuple):
    frame: Frames
    example: int
    whole: Flags
    present: Flags
    shifts: Numbers
    """Of each player's double in cells, or 0."""


def new_reader(examples: Examples, identities: Sequence[str], width: int) -> Reader:
    losses, same_round = examples.telemetry.losses, (examples.names[1:] == examples.names[:-1]).all(axis=1)
    losses = losses[same_round[:, None] & (losses > 0) & (examples.telemetry.health[1:] > 0)]
    clock = examples.telemetry.clock
    header = ReaderHeader(
        width=width,
        identities=tuple(identities),
        actions=tuple(np.unique(examples.telemetry.actions).tolist()),
        least_loss=float(losses.min()) if len(losses) else None,
        projectiles=bool(examples.telemetry.flying.any()),
        times=tuple(np.unique(clock[np.isfinite(clock)]).astype(int).tolist()),
    )
    torch.manual_seed(0)
    reader = Reader(header)
    reader.stage.copy_(torch.from_numpy(median_frame(examples.frames)))
    if reader.clock is not None:
        reader.clock.learn(examples.frames, clock)
    return reader


class ReaderTraining(Objective[tuple[Tensor, ...]]):
    def __init__(self, reader: Reader, examples: Examples, config: ReaderConfig) -> None:
        super().__init__("reader", reader, config, seed=0)
        self.reader, self.examples = reader, examples
        self.backdrops = Backdrops(examples.frames, examples.telemetry.boxes)
        self.optimizers = {"loss": Optimizer(reader, config)}
        header, telemetry = reader.header, examples.telemetry
        self._half_hit = (header.least_loss or 0) / 2
        self.identities, self.actions, self.boxes, self.health, self.projectiles = (
            torch.from_numpy(array).to(self.device)
            for array in (
                np.vectorize(header.identities.index)(examples.names),
                np.searchsorted(header.actions, telemetry.actions),
                telemetry.boxes,
                np.nan_to_num(telemetry.health),
                telemetry.projectiles,
            )
        )

    def updates(self, step: int) -> Iterator[Update]:
        yield Update("loss", self._loss)

    def _example(self, random: Generator) -> _Example:
        index, fault = int(random.integers(len(self.examples.frames))), FAULTS[random.integers(len(FAULTS))]
        spoilt = Spoilt(self.examples.frames[index], [])
        if random.random() < _SPOILT_SHARE:
            boxes = self.examples.telemetry.boxes[index]
            backdrop = self.backdrops.behind(spoilt.frame, boxes)
            spoilt = spoil(spoilt.frame, backdrop, boxes, int(random.integers(PLAYERS)), fault, random)
        hit = np.array([player in spoilt.players for player in range(PLAYERS)])
        frame = soften(spoilt.frame, random) if random.random() < _SOFTENED_SHARE else spoilt.frame
        shifts = (hit * spoilt.copy_shift * GRID[0]).astype(np.float32)
        return _Example(frame, index, ~hit, ~hit | (fault != "erased"), shifts)

    def load(self, rng: BatchRng, step: int) -> tuple[Tensor, ...]:
        parts = zip(*map(self._example, rng.samples), strict=True)
        return tuple(torch.from_numpy(np.stack(part)).to(self.device) for part in parts)

    def _loss(self, examples: tuple[Tensor, ...], rng: BatchRng) -> Tensor:
        frames, index, whole, present, shifts = examples
        reader, identities, boxes = self.reader, self.identities[index], self.boxes[index]
        features = reader.features(frames)
        maps = reader.maps(features).mT

        grid = boxes.new_tensor(GRID)
        offsets = reader.cells - ((boxes[..., :2] + boxes[..., 2:]) / 2 * grid)[..., None, :]
        copies = offsets - F.pad(shifts[..., None, None], (0, 1))
        peaks = torch.maximum(_peak(offsets), _peak(copies)) * present[..., None]
        samples = torch.arange(len(frames))[:, None]
        wanted = torch.zeros_like(maps).index_put((samples, identities), peaks)
        map_loss = F.binary_cross_entropy_with_logits(maps, wanted, reduction="sum") / len(frames)

        distances = offsets.abs().amax(dim=-1)
        near = (distances <= distances.amin(dim=-1, keepdim=True).clamp_min(_PEAK_REACH)) | ~present[..., None]
        found = reader.findings(features, identities, maps[samples, identities].where(near, -torch.inf).argmax(dim=-1))
        # A distant double is out of sight from the fighter, and is left to the map.
        in_sight, single = shifts.abs() <= FIGHTER_CELLS + 1.5, present & (shifts == 0)
        whole_loss = F.binary_cross_entropy_with_logits(found.whole, whole.float(), in_sight.float())
        box_loss = (((found.boxes - boxes) * grid.repeat(2)).abs().mean(dim=-1) * single).mean()
        action_loss = (F.cross_entropy(found.actions.mT, self.actions[index], reduction="none") * single).mean()
        # Only an error near half of a hit reads as one. Under L1, the many harmless errors drown the few that do, as
        # when a fighter leaps up beside a bar.
        health_loss = F.smooth_l1_loss(reader.health(features), self.health[index], beta=self._half_hit)
        if reader.thrown is not None:
            flying = _peak(reader.cells - (self.projectiles[index] * grid)[..., None, :]).nan_to_num().amax(dim=1)
            # Spoiling a fighter may take a projectile with it.
            missed = F.binary_cross_entropy_with_logits(reader.thrown(features)[..., 0], flying, reduction="none")
            map_loss = map_loss + _PROJECTILE_WEIGHT * (missed.sum(dim=1) * whole.all(dim=1)).mean()
        return 0.1 * map_loss + 2 * whole_loss + box_loss + action_loss + 20 * health_loss


def _peak(offsets: Tensor) -> Tensor:
    """Offsets [..., cells, 2] from a centre -> a bell [..., cells] that is 1 at the nearest cell."""
    squares = offsets.square().sum(dim=-1)
    return torch.exp((squares.amin(dim=-1, keepdim=True) - squares) / (2 * _PEAK_SPREAD**2))
