"""The layered codec's parameters."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from ....episodes.errors import WanToFightError
from ....episodes.keys import PLAYERS
from ...config import TIME_STRIDE
from ..config import FighterCodecConfig, NetworkCodecConfig, Usage

SPRITES = 2 * PLAYERS
"""In a frame: the fighters, and then an effect for each."""
FIXED_CHANNELS = 3 + 3 * SPRITES + 2 * PLAYERS
"""Of one frame, beside those of the displays."""


class LayeredConfig(FighterCodecConfig):
    kind: Literal["layered"]
    # Latents are stored in half precision, which counts exactly to 2048.
    poses: Annotated[int, Field(ge=8, le=2048)] = 192
    effects: Annotated[int, Field(ge=8, le=2048)] = 32

    columns: ClassVar[int] = 1

    @model_validator(mode="after")
    def _has_room_for_displays(self) -> Self:
        if self.displays < 1 or self.channels != TIME_STRIDE * (FIXED_CHANNELS + 2 * self.displays):
            raise ValueError("a layered codec's channels must be 76 and 8 more for each display")
        return self

    @property
    def displays(self) -> int:
        return (self.channels // TIME_STRIDE - FIXED_CHANNELS) // 2

    def check(self, usage: Usage) -> None:
        if usage.damage:
            raise ValueError("causal.damage fades a grid of blocks, so a layered codec needs it to be 0")
        if usage.backbone == "wan":
            raise ValueError("Wan's transformer reads a grid of blocks, so it cannot take codec_model.kind: layered")


class GraphsOnlyConfig(NetworkCodecConfig, FighterCodecConfig):
    """The layered codec of a bundle of format 6. Its ONNX graphs are all that can draw it."""

    kind: Literal["layered"]

    columns: ClassVar[int] = 1

    @staticmethod
    def refusal() -> WanToFightError:
        return WanToFightError(
            "This engine has the layered codec of format 6, which plays only through the ONNX graphs in its folder: "
            "on the CPU, with the onnx backend and its own number of steps. `wantofight run` trains a new one."
        )
