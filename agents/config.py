"""The parameters of the reward reader, of the opponent's training, and of its rounds in the real game."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from ..episodes.stored import Config
from ..training.config import LoopConfig

Rival = Literal["keyboard", "bot", "wary_bot", "darting_bot"]
ROUND_SECONDS = 130
"""A round that has not ended by then is cut short. Boxing's are the longest, at 120."""


class RewardConfig(LoopConfig):
    rounds: Annotated[int, Field(ge=2)]
    seconds: PositiveInt


class OpponentConfig(Config):
    rivals: Annotated[tuple[Rival, ...], Field(min_length=1)]
    steps: PositiveInt
    matches: PositiveInt
    horizon: PositiveInt
    batch: Annotated[int, Field(ge=2)]
    epochs: PositiveInt
    rate: PositiveFloat
    discount: Annotated[float, Field(gt=0, lt=1)]
    entropy: NonNegativeFloat

    @model_validator(mode="after")
    def _batches_divide_a_rollout(self) -> Self:
        if self.matches * self.horizon % self.batch:
            raise ValueError("batch must divide matches times horizon")
        return self


class DuelConfig(Config):
    suite: Literal["validation", "test"]
    rounds: PositiveInt
    seconds: PositiveInt
    patterns: PositiveInt
