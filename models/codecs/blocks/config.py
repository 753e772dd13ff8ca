"""The block codec's parameters."""

from typing import Literal

from pydantic import PositiveInt

from ..config import GridCodecConfig


class BlockConfig(GridCodecConfig):
    kind: Literal["blocks"]
    layers: PositiveInt = 2
    """The masks, each of one colour, that the decoder paints in a block."""
