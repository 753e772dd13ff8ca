"""Which sequences to score on, and how."""

from typing import Annotated, Literal, Self, get_args
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveInt, model_validator

from ..episodes.stored import Config
from ..training.config import ClipFrames, LoopConfig, Share

Category = Literal["basic", "composite", "apart", "contact"]
Scenario = Literal["static", "jump_over", "chase", "overlap"]
Blocking = Literal["block", "wall_block"]
ProtocolKind = Literal[
    Category, "knockout", Scenario, "assault", Blocking, "chords", "throw", "feint", "clock", "timeout"
]
SequenceKind = Literal["all_keys", "attack_keys", "hit", "miss", "match", "drift", ProtocolKind, "long"]
"""The first five make up the short suite."""
CATEGORIES: tuple[Category, ...] = get_args(Category)
SCENARIOS: tuple[Scenario, ...] = get_args(Scenario)
BLOCKING: tuple[Blocking, ...] = get_args(Blocking)
THROWING: tuple[ProtocolKind, ...] = ("throw", "feint")
SuiteName = Literal["validation", "test"]
Count = Annotated[int, Field(ge=0, le=10_000)]


class SuiteConfig(Config):
    name: SuiteName
    traces: PositiveInt
    frames: ClipFrames
    blows: Count = 60
    matches: Count = 12
    seconds: Annotated[int, Field(ge=1, le=600)] = 60


class EvaluationConfig(Config):
    teacher_steps: PositiveInt
    speed_frames: PositiveInt
    video_traces: PositiveInt
    drift_seconds: Annotated[int, Field(ge=2, le=600)]


PromotionMeasure = Literal[
    "swap_test",
    "attack_swap_test",
    "psnr",
    "psnr_over_floor",
    "ssim",
    "display/hits_land",
    "display/false_drops",
    "late/whole_and_obeying",
    "both_found",
    "position_error",
    "drift/whole",
    "drift/obeys",
    "control/both_whole",
    "control/same_action",
    "control/position_error",
    "combat/hits_land",
    "combat/stuns",
    "combat/false_drops",
    "combat/knockback",
    "combat/knockouts",
    "combat/new_rounds",
    "search/faults",
    "search/old_faults",
]
PROMOTION_KINDS: tuple[ProtocolKind, ...] = ("contact", "knockout")


class PromotionConfig(Config):
    gain: PromotionMeasure | Annotated[tuple[PromotionMeasure, ...], Field(min_length=1)]
    least_gain: Share
    floors: dict[PromotionMeasure, float]
    guards: dict[PromotionMeasure, NonNegativeFloat]
    slowdown: Share

    @property
    def gains(self) -> tuple[PromotionMeasure, ...]:
        return (self.gain,) if isinstance(self.gain, str) else self.gain


ProtocolCounts = Annotated[dict[ProtocolKind, Count], Field(min_length=len(get_args(ProtocolKind)))]


class SessionConfig(Config):
    count: Count
    seconds: Annotated[int, Field(ge=70, le=600)]


class ExampleConfig(Config):
    frames: Annotated[int, Field(ge=100, le=200_000)]


class ReaderConfig(LoopConfig):
    width: PositiveInt


def _holds_no_secret(address: str) -> str:
    parts = urlsplit(address)
    if parts.netloc and ("@" in parts.netloc or parts.query):
        raise ValueError("an address must hold no password or query, since parameters are stored and shown")
    return address


Address = Annotated[str, AfterValidator(_holds_no_secret)]


class PerceptualConfig(Config):
    frames: Annotated[int, Field(ge=1, le=32)]
    lpips: Address | None
    dino: str | None


class JudgeConfig(Config):
    model: str | None
    endpoint: Annotated[Address, Field(pattern=r"^https?://")] | None
    sequences: PositiveInt

    @model_validator(mode="after")
    def _an_endpoint_needs_a_model(self) -> Self:
        if self.endpoint is not None and self.model is None:
            raise ValueError("an endpoint needs the name of one of its models in judge.model")
        return self
