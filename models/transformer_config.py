"""The transformer's shape and the sampler's settings."""

from collections.abc import Mapping
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, TypeVar

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from ..episodes.stored import Config

if TYPE_CHECKING:
    from torch import Tensor

Association = Literal["paper", "routed", "none"]
Level = Annotated[float, Field(gt=0, le=1)]
Levels = TypeVar("Levels", float, "Tensor")


def shifted(level: Levels, shift: float) -> Levels:
    """Wan's shift, which spends more of the schedule at high noise. 1 changes nothing."""
    return level if shift == 1 else shift * level / (1 + (shift - 1) * level)


_BACKBONES: dict[str, dict[str, object]] = {
    "scratch": {"predicts": "x0", "prompt": False, "positions": "learned", "gelu": "exact", "time_features": 32},
    "wan": {"predicts": "velocity", "prompt": True, "positions": "rotary", "gelu": "tanh", "time_features": 128},
}


def with_backbone_choices(values: Mapping[str, Any]) -> dict[str, Any]:
    usual = _BACKBONES.get(str(values.get("backbone")), _BACKBONES["scratch"])
    return {**values, **{name: value for name, value in usual.items() if values.get(name) is None}}


class TransformerConfig(Config):
    backbone: Literal["scratch", "wan"] = "scratch"
    """Whether training starts from nothing or from Wan's weights. It fills in those of the next five that are null."""
    predicts: Literal["x0", "velocity"]
    prompt: bool
    """Whether each block attends to a text."""
    positions: Literal["learned", "rotary"]
    """Learned ones are added to the rotary ones."""
    gelu: Literal["exact", "tanh"]
    time_features: Literal[32, 128]
    """How many frequencies encode the noise level."""
    text_width: PositiveInt = 4096
    shift: PositiveFloat = 1
    patch: tuple[PositiveInt, PositiveInt]
    """Latent cells a token, as (across, down)."""
    width: PositiveInt
    heads: PositiveInt
    blocks: PositiveInt
    feed_forward: PositiveInt
    rope_base: PositiveFloat
    control_every: PositiveInt
    control_width: PositiveInt
    control_heads: PositiveInt
    association: Association
    gate: bool
    weigh_input: bool = False

    @model_validator(mode="before")
    @classmethod
    def _fill_from_the_backbone(cls, values: Any) -> Any:
        return with_backbone_choices(values) if isinstance(values, Mapping) else values

    @property
    def is_pretrained(self) -> bool:
        return self.backbone == "wan"

    @model_validator(mode="after")
    def _heads_divide_widths(self) -> Self:
        if self.width % (2 * self.heads) or self.width < 6 * self.heads:
            raise ValueError("width must give each head an even number of channels, 6 or more")
        if self.control_width % self.control_heads:
            raise ValueError("control_width must be a multiple of control_heads")
        for name, value in (_BACKBONES["wan"] | {"rope_base": 10000}).items() if self.is_pretrained else ():
            if getattr(self, name) != value:
                raise ValueError(f"Wan's weights need {name} to be {value}")
        return self


class SamplerConfig(Config):
    levels: Annotated[tuple[Level, ...], Field(min_length=1)]
    """The noise level at which each step starts."""
    cached_step: NonNegativeInt
    renoise: bool = True
    """Draw fresh noise between steps, as a distilled student does. Otherwise take Euler steps."""

    @model_validator(mode="after")
    def _levels_fall_from_one(self) -> Self:
        if self.levels[0] != 1 or any(a <= b for a, b in pairwise(self.levels)):
            raise ValueError("levels must start at 1 and fall")
        if self.cached_step >= len(self.levels):
            raise ValueError(f"cached_step counts from 0, so it must be below {len(self.levels)}")
        return self

    def with_steps(self, steps: int) -> "SamplerConfig":
        """Fewer steps stop sooner. Each one more halves the widest gap, counting the last level's down to 0."""
        if steps == len(self.levels):
            return self
        levels = list(self.levels[:steps])
        while len(levels) < steps:
            high, low = max(pairwise([*levels, 0]), key=lambda pair: pair[0] - pair[1])
            levels.insert(levels.index(high) + 1, (high + low) / 2)
        return SamplerConfig(levels=tuple(levels), cached_step=max(steps - 2, 0), renoise=self.renoise)

    def many_steps(self, steps: int, shift: float = 1) -> "SamplerConfig":
        """The teacher's sampler: even Euler steps, shifted, and cached at the level nearest to this sampler's."""
        levels = tuple(shifted(1 - step / steps, shift) for step in range(steps))
        cached = min(range(steps), key=lambda step: abs(levels[step] - self.levels[self.cached_step]))
        return SamplerConfig(levels=levels, cached_step=cached, renoise=False)
