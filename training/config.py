"""What every training loop is given, and what a codec's is."""

from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from ..episodes.keys import clip_chunks
from ..episodes.stored import Config


def _clip_length(frames: int) -> int:
    clip_chunks(frames)
    return frames


ClipFrames = Annotated[int, AfterValidator(_clip_length)]
Share = Annotated[float, Field(ge=0, le=1)]
Beta = Annotated[float, Field(ge=0, lt=1)]


class LoopConfig(Config):
    steps: NonNegativeInt
    batch: PositiveInt
    optimizer: Literal["muon", "adamw"]
    rate: PositiveFloat
    warm_up: PositiveInt = 20
    decay: Annotated[float, Field(gt=0, le=1)] = 0.6
    """The share of the steps over which the rate falls to zero."""
    clip: PositiveFloat = 1
    betas: tuple[Beta, Beta] = (0.9, 0.99)
    """AdamW's. The first is also Muon's momentum."""
    weight_decay: NonNegativeFloat = 0
    """Of the matrices that Muon trains, as a share of the rate."""


class TrainConfig(LoopConfig):
    frames: ClipFrames


class CodecTraining(TrainConfig):
    episodes: PositiveInt
    latent_noise: NonNegativeFloat
    refresh: NonNegativeInt
    memory_gb: PositiveFloat = 1


class DecoderTraining(TrainConfig):
    kind: Literal["pruned", "light"] = "pruned"
    light_width: PositiveInt = 256
    keep: Annotated[float, Field(gt=0, le=1)]
    latent_noise: NonNegativeFloat


class ClusterConfig(Config):
    processes: PositiveInt | None
    nodes: PositiveInt
    launcher: tuple[Annotated[str, Field(coerce_numbers_to_str=True)], ...]
    rendezvous: str | None
    precision: Literal["auto", "float32", "bfloat16"]
    recompute: bool
    micro_batch: PositiveInt | None
    checkpoint_minutes: NonNegativeFloat
    deterministic: bool = True

    @model_validator(mode="after")
    def _can_be_launched(self) -> Self:
        if self.nodes > 1 and not (self.processes and self.launcher and self.rendezvous):
            raise ValueError("several nodes need processes, a launcher and a rendezvous")
        return self
