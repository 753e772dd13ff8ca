"""Times one step of a training stage, on random clips."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ...episodes.header import Curriculum, Split
from ...episodes.keys import CHUNK_FRAMES, PLAYERS, ROW
from ...models.config import CHUNK_LATENTS
from ...training.clips import Clips
from ...training.draws import Draws
from ...training.objective import Objective
from ...training.team import Team
from .chunks import Shape
from .meter import Row, peak_gb, seconds


@dataclass(frozen=True)
class RandomClips:
    shape: Shape

    def sample(self, draws: Draws, chunks: int, lesson: Curriculum | None = None, split: Split = "train") -> Clips:
        codec = self.shape.codec
        latents = draws.uniform(1 + CHUNK_LATENTS * chunks, codec.channels, *codec.cells(self.shape.size))
        return Clips(
            latents, draws.uniform(CHUNK_FRAMES * chunks, *ROW) < 0.2, draws.uniform(PLAYERS, *self.shape.identity)
        )


@dataclass(frozen=True)
class RandomFrames:
    shape: Shape

    def sample(self, draws: Draws, frames: int, split: Split) -> Tensor:
        return (256 * draws.uniform(frames, *self.shape.size[::-1], 3)).to(torch.uint8)


def time_step(objective: Objective, team: Team) -> Row:
    """The second step, since the first chooses kernels."""

    def step() -> None:
        for update in objective.updates(0):
            team.update(objective, update, 0, 0.01)

    with team.working():
        step()
        return {"clips": objective.batch, "seconds": seconds(step, team.device), "peak_memory_gb": peak_gb(team.device)}
