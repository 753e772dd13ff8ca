"""Times one step of a training stage, on random clips."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ...episodes.header import Curriculum, Split
from ...episodes.keys import CHUNK_FRAMES, PLAYERS, ROW
from ...models.config import CHUNK_LATENTS
from ...training.clips import Clips
from ...training.objective import Objective
from ...training.rng import BatchRng
from ...training.strategy import Strategy
from .chunks import Shape
from .meter import Row, peak_gb, seconds


@dataclass(frozen=True)
class RandomClips:
    shape: Shape

    def sample(self, rng: BatchRng, chunks: int, lesson: Curriculum | None = None, split: Split = "train") -> Clips:
        codec = self.shape.codec
        latents = rng.uniform(1 + CHUNK_LATENTS * chunks, *codec.latent_shape(self.shape.size))
        return Clips(
            latents, rng.uniform(CHUNK_FRAMES * chunks, *ROW) < 0.2, rng.uniform(PLAYERS, *self.shape.identity)
        )


@dataclass(frozen=True)
class RandomFrames:
    shape: Shape

    def sample(self, rng: BatchRng, frames: int, split: Split) -> Tensor:
        return (256 * rng.uniform(frames, *self.shape.size[::-1], 3)).to(torch.uint8)


def time_step(objective: Objective[Any], strategy: Strategy) -> Row:
    """The second step, since the first chooses kernels."""

    def step() -> None:
        for update in objective.updates(0):
            strategy.update(objective, update, 0)

    with strategy.working():
        step()
        taken = seconds(step, strategy.device)
    return {"clips": objective.batch, "seconds": taken, "peak_memory_gb": peak_gb(strategy.device)}
