"""The layered codec's parameters."""

from typing import ClassVar, Literal, Self

from pydantic import model_validator

from ....episodes.keys import PLAYERS
from ...config import TIME_STRIDE
from ..config import FighterCodecConfig, Usage

GAUGES, SCENE_WIDTH = 4, 4
"""The most gauges, and the numbers that describe the scene."""


class LayeredConfig(FighterCodecConfig):
    kind: Literal["layered"]

    columns: ClassVar[int] = 1

    @model_validator(mode="after")
    def _has_room_for_poses(self) -> Self:
        if self.channels % (TIME_STRIDE * PLAYERS) or self.pose_width < 1:
            raise ValueError("a layered codec's channels must be 96 and 8 more for each number in a pose")
        return self

    @property
    def pose_width(self) -> int:
        """What a latent has left for one fighter's pose in one frame, beside the other parts of a `Description`."""
        return (self.channels // TIME_STRIDE - 2 - SCENE_WIDTH - 2 * GAUGES) // PLAYERS - 5

    def check(self, usage: Usage) -> None:
        if usage.damage:
            raise ValueError("causal.damage fades a grid of blocks, so a layered codec needs it to be 0")
        if usage.backbone == "wan":
            raise ValueError("Wan's transformer reads a grid of blocks, so it cannot take codec_model.kind: layered")
