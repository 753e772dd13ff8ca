"""What each training stage is given."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from ..episodes.keys import clip_chunks
from ..episodes.stored import Config


def _clip_length(frames: int) -> int:
    clip_chunks(frames)
    return frames


ClipFrames = Annotated[int, AfterValidator(_clip_length)]
Share = Annotated[float, Field(ge=0, le=1)]


class LoopConfig(Config):
    steps: NonNegativeInt
    batch: PositiveInt
    optimizer: Literal["muon", "adamw"]
    rate: PositiveFloat


class TrainConfig(LoopConfig):
    frames: ClipFrames


class CodecTraining(TrainConfig):
    episodes: PositiveInt
    latent_noise: NonNegativeFloat
    refresh: NonNegativeInt


class BidirectionalTraining(TrainConfig):
    curriculum: bool
    pure_noise: Share


class CausalTraining(TrainConfig):
    paired: bool
    pure_noise: Share
    context_noise: Share
    damage: Share


class DistillationTraining(TrainConfig):
    critic_rate: PositiveFloat
    critic_updates: PositiveInt


class DecoderTraining(TrainConfig):
    keep: Annotated[float, Field(gt=0, le=1)]
    latent_noise: NonNegativeFloat
