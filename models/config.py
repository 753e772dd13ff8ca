"""The shapes of the networks and the sampler's settings."""

from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Literal, Self, TypeVar

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from ..episodes.errors import WanToFightError
from ..episodes.frames import Size
from ..episodes.keys import CHUNK_FRAMES, PLAYERS
from ..episodes.stored import Config

if TYPE_CHECKING:
    from torch import Tensor

TIME_STRIDE = 4
SPACE_STRIDE = 8
CHUNK_LATENTS = CHUNK_FRAMES // TIME_STRIDE
CACHED_CHUNKS = 2
KEY_WINDOW = 3
TEXT_TOKENS = 512
GAUGES, SCENE_WIDTH = 4, 4
"""In a layered latent: the most gauges, and the numbers that describe the scene."""

Association = Literal["paper", "routed", "none"]
Level = Annotated[float, Field(gt=0, le=1)]
Levels = TypeVar("Levels", float, "Tensor")


def shifted(level: Levels, shift: float) -> Levels:
    """Wan's shift, which spends more of the schedule at high noise. 1 changes nothing."""
    return level if shift == 1 else shift * level / (1 + (shift - 1) * level)


class CodecConfig(Config):
    kind: Literal["layered", "small", "sprites", "wan", "wan_light"] = "small"
    """For Wan's, `width` and `decoder_hidden` are the base widths of its encoder and decoder."""
    channels: PositiveInt
    width: PositiveInt
    encoder_hidden: PositiveInt
    encoder_blocks: PositiveInt
    decoder_hidden: PositiveInt
    decoder_blocks: PositiveInt
    layers: PositiveInt
    sprite_size: Size = (64, 56)
    actions: PositiveInt = 12
    health_steps: PositiveInt = 12

    @model_validator(mode="after")
    def _has_room_for_sprites(self) -> Self:
        if self.kind == "sprites" and (self.channels % TIME_STRIDE or self.pose_width < 1):
            raise ValueError(f"channels must be {TIME_STRIDE} times (2 + actions + health_steps + a pose's numbers)")
        if self.kind == "layered" and (self.channels % (TIME_STRIDE * PLAYERS) or self.pose_width < 1):
            raise ValueError("a layered codec's channels must be 64 and 8 more for each number in a pose")
        if any(side % SPACE_STRIDE for side in self.sprite_size):
            raise ValueError(f"sprite_size must be multiples of {SPACE_STRIDE}")
        return self

    @property
    def pose_width(self) -> int:
        """What a layered or sprite codec's latent has left for one fighter's pose in one frame."""
        if self.kind == "layered":
            return (self.channels // TIME_STRIDE - SCENE_WIDTH - 2 * GAUGES) // PLAYERS - 2
        return self.channels // TIME_STRIDE - 2 - self.actions - self.health_steps

    def cells(self, size: Size, patch: tuple[int, int] = (1, 1)) -> tuple[int, int]:
        """Rows and columns of one latent, counted in patches."""
        if self.kind not in ("layered", "sprites"):
            return cell_grid(size, patch)
        cell_grid(size)
        if patch != (1, 1):
            raise WanToFightError(f"a {self.kind} codec has one token a player, so transformer.patch must be [1, 1]")
        return 1, PLAYERS if self.kind == "sprites" else 1


class IdentityConfig(Config):
    kind: Literal["dino", "clip"] = "dino"
    encoder: str
    grid: Annotated[int, Field(ge=2, le=16)] | None


class PretrainedConfig(Config):
    model: str
    prompt: str


class TransformerConfig(Config):
    backbone: Literal["small", "wan"] = "small"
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

    @model_validator(mode="after")
    def _heads_divide_widths(self) -> Self:
        if self.width % (2 * self.heads) or self.width < 6 * self.heads:
            raise ValueError("width must give each head an even number of channels, 6 or more")
        if self.control_width % self.control_heads:
            raise ValueError("control_width must be a multiple of control_heads")
        if self.backbone == "wan" and self.rope_base != 10000:
            raise ValueError("Wan's weights need a rope_base of 10000")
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

    def many_steps(self, steps: int, shift: float = 1) -> "SamplerConfig":
        """The teacher's sampler: even Euler steps, shifted, and cached at the level nearest to this sampler's."""
        levels = tuple(shifted(1 - step / steps, shift) for step in range(steps))
        cached = min(range(steps), key=lambda step: abs(levels[step] - self.levels[self.cached_step]))
        return SamplerConfig(levels=levels, cached_step=cached, renoise=False)


def cell_grid(size: Size, patch: tuple[int, int] = (1, 1)) -> tuple[int, int]:
    """Rows and columns of one latent frame, counted in patches."""
    units = [SPACE_STRIDE * cells for cells in patch]
    if size[0] % units[0] or size[1] % units[1]:
        nearest = "x".join(str(max(round(side / unit), 1) * unit) for side, unit in zip(size, units, strict=True))
        raise WanToFightError(
            f"the codec cannot take {size[0]}x{size[1]}: with its stride of {SPACE_STRIDE} and a patch of "
            f"{list(patch)}, the width must be a multiple of {units[0]} and the height of {units[1]}; try {nearest}"
        )
    return size[1] // units[1], size[0] // units[0]


BUNDLE_FILE = "engine.json"
"""A bundle's header. It is named here so that a machine with no PyTorch can find one."""
