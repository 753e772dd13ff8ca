"""The sprite codec's parameters."""

from typing import ClassVar, Literal

from pydantic import PositiveInt

from ....episodes.frames import Size
from ....episodes.keys import PLAYERS
from ...config import TIME_STRIDE
from ..config import FighterCodecConfig, NetworkCodecConfig, Usage


class SpriteConfig(NetworkCodecConfig, FighterCodecConfig):
    kind: Literal["sprites"]
    sprite_size: Size = (64, 56)
    """A window that holds any fighter, in pixels."""
    actions: PositiveInt = 12
    """The most that the game's telemetry names."""
    health_steps: PositiveInt = 12

    columns: ClassVar[int] = PLAYERS

    @property
    def pose_width(self) -> int:
        """What a latent has left for one fighter's pose in one frame."""
        return self.channels // TIME_STRIDE - 2 - self.actions - self.health_steps

    def check(self, usage: Usage) -> None:
        raise ValueError("an engine with the sprite codec can only be played. Set codec_model.kind to layered")
