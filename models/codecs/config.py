"""What the parameters say of every codec. Each kind adds its own values and checks in its folder's config.py."""

import math
from typing import Annotated, ClassVar, NamedTuple

from pydantic import Field, PositiveInt

from ...episodes.errors import WanToFightError
from ...episodes.frames import Size
from ...episodes.stored import Config
from ..config import TIME_STRIDE, cell_grid


class Usage(NamedTuple):
    """What the other parameters ask of a codec."""

    backbone: str
    damage: float
    first_clip_frames: int
    longest_clip_frames: int


class CodecConfig(Config):
    kind: str
    channels: PositiveInt

    reads_identities: ClassVar[bool] = False
    is_light: ClassVar[bool] = True
    """Whether a CPU can decode in real time."""

    def cells(self, size: Size, patch: tuple[int, int] = (1, 1)) -> tuple[int, int]:
        """Rows and columns of one latent, counted in patches."""
        return cell_grid(size, patch)

    def latent_shape(self, size: Size) -> tuple[int, int, int]:
        return self.channels, *self.cells(size)

    def check(self, usage: Usage) -> None:
        """Raises ValueError if this kind cannot be used so."""


class NetworkCodecConfig(CodecConfig):
    """Of a codec whose encoder and decoder are networks."""

    width: PositiveInt = 96
    encoder_hidden: PositiveInt = 48
    encoder_blocks: PositiveInt = 1
    decoder_hidden: PositiveInt = 96
    decoder_blocks: PositiveInt = 1


class GridCodecConfig(NetworkCodecConfig):
    """Of a codec with a latent cell for each block of pixels."""

    displays: Annotated[int, Field(ge=0, le=64)] = 0
    """The most that are kept out of the cells, as pictures that the transformer chooses."""

    def latent_shape(self, size: Size) -> tuple[int, int, int]:
        cells = self.cells(size)
        return self.channels + math.ceil(TIME_STRIDE * self.displays / math.prod(cells)), *cells


class FighterCodecConfig(CodecConfig):
    """Of a codec whose latents describe each fighter, where the others describe each block of pixels."""

    reads_identities: ClassVar[bool] = True
    columns: ClassVar[int]

    def cells(self, size: Size, patch: tuple[int, int] = (1, 1)) -> tuple[int, int]:
        cell_grid(size)
        if patch != (1, 1):
            raise WanToFightError(f"a {self.kind} codec has one token a player, so transformer.patch must be [1, 1]")
        return 1, self.columns
