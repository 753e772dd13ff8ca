"""What stage 3 is given."""

from typing import Self

from pydantic import PositiveFloat, PositiveInt, model_validator

from ..episodes.keys import CHUNK_FRAMES
from ..models.config import CACHED_CHUNKS
from .config import Beta, ClipFrames, Share, TrainConfig


class DistillationTraining(TrainConfig):
    betas: tuple[Beta, Beta] = (0, 0.99)
    critic_rate: PositiveFloat
    critic_updates: PositiveInt
    rollout_frames: ClipFrames | None = None
    lost: Share = 0
    """Of the clips, in which the student is shown a past that lacks a fighter."""

    @model_validator(mode="after")
    def _a_rollout_holds_a_clip(self) -> Self:
        if self.rollout_frames is not None and self.rollout_frames < self.frames + CACHED_CHUNKS * CHUNK_FRAMES:
            raise ValueError(f"rollout_frames must be at least {CACHED_CHUNKS * CHUNK_FRAMES} more than frames")
        return self
