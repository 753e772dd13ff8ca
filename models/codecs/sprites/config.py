"""The sprite codec's parameters."""

from typing import ClassVar, Literal, Self

from pydantic import PositiveInt, model_validator

from ....episodes.frames import Size
from ....episodes.keys import PLAYERS
from ...config import SPACE_STRIDE, TIME_STRIDE
from ..config import FighterCodecConfig, NetworkCodecConfig, Usage

STILL_ONLY = "the sprite codec draws one still background, and this game's moves. Use `--profile quick`"


class SpriteConfig(NetworkCodecConfig, FighterCodecConfig):
    kind: Literal["sprites"]
    sprite_size: Size = (64, 56)
    """A window that holds any fighter, in pixels."""
    actions: PositiveInt = 12
    """The most that the game's telemetry names."""
    health_steps: PositiveInt = 12

    columns: ClassVar[int] = PLAYERS

    @model_validator(mode="after")
    def _has_room_for_sprites(self) -> Self:
        if self.channels % TIME_STRIDE or self.pose_width < 1:
            raise ValueError(f"channels must be {TIME_STRIDE} times (2 + actions + health_steps + a pose's numbers)")
        if any(side % SPACE_STRIDE for side in self.sprite_size):
            raise ValueError(f"sprite_size must be multiples of {SPACE_STRIDE}")
        return self

    @property
    def pose_width(self) -> int:
        """What a latent has left for one fighter's pose in one frame."""
        return self.channels // TIME_STRIDE - 2 - self.actions - self.health_steps

    def check(self, usage: Usage) -> None:
        if usage.scrolling:
            raise ValueError(STILL_ONLY)
