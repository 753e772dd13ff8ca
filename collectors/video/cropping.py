"""Finds the game's picture within a video's, so that nothing is stored squashed or with bars."""

import re
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from ...episodes.errors import WanToFightError
from ...episodes.frames import Frames, Size, size_of
from ..config import GameConfig
from ..game_file import ARENA, coreless_spec, read_spec
from .video_file import VideoFile

_TELEVISION = 4 / 3
_SHAPE_TOLERANCE = 0.025
_BLACK = 20
# As a share of the side. A thinner edge may be the game's: the Neo Geo leaves 8 of 320 columns black on each side.
_THINNEST_BAR = 0.03


class Crop(NamedTuple):
    """In pixels of the upright picture, and in FFmpeg's order."""

    width: int
    height: int
    left: int = 0
    top: int = 0

    @classmethod
    def parse(cls, text: str) -> "Crop":
        if not re.fullmatch(r"[1-9]\d*:[1-9]\d*:\d+:\d+", text):
            raise WanToFightError(f"--crop takes WIDTH:HEIGHT:LEFT:TOP in pixels, as in 1440:1080:240:0; got {text!r}.")
        return cls(*map(int, text.split(":")))

    @classmethod
    def centred(cls, width: int, height: int, size: Size) -> "Crop":
        return cls(width, height, (size[0] - width) // 2, (size[1] - height) // 2)

    def __str__(self) -> str:
        return ":".join(map(str, self))

    def apply(self, picture: Frames) -> Frames:
        return picture[self.top : self.top + self.height, self.left : self.left + self.width]


def game_shapes(config: GameConfig, size: Size) -> list[float]:
    """Each width over height at which a game is shown, whose episodes have `size`. The usual one is first."""
    stored = size[0] / size[1]
    if config.name == ARENA:
        return [stored, _TELEVISION]
    display = size if coreless_spec(config.name) else read_spec(config.name).display
    shapes = [*([display[0] / display[1]] if display else []), _TELEVISION, stored]
    # Emulators draw the narrow picture of a console such as the Atari 2600 with each pixel twice.
    return [*shapes, 2 * stored] if stored < 1 else shapes


def check_crop(video: VideoFile, crop: Crop) -> None:
    width, height = video.size
    if crop.left + crop.width > width or crop.top + crop.height > height:
        raise WanToFightError(f"--crop {crop} reaches outside {video.path}, which is {width}x{height}.")


def find_crop(video: VideoFile, samples: Iterable[Frames], shapes: Sequence[float]) -> Crop:
    """All of a video that has one of the `shapes`, or what has one between black bars. Others are refused."""
    size, lit = video.size, _lit(reduce(np.maximum, samples))
    whole = Crop(*size)
    # Bars are equal on opposite sides. What is black on one side alone may belong to the game.
    left, top = min(lit.left, size[0] - lit.left - lit.width), min(lit.top, size[1] - lit.top - lit.height)
    inner = Crop(size[0] - 2 * left, size[1] - 2 * top, left, top)

    def fits(crop: Crop, pixel_shape: float = video.pixel_shape) -> bool:
        return any(abs(crop.width * pixel_shape / crop.height / shape - 1) <= _SHAPE_TOLERANCE for shape in shapes)

    def is_filled(crop: Crop) -> bool:
        # Compression smears a picture's edge into its bars.
        sides = zip(crop[:2], inner[:2], strict=True)
        return all(-2 * _THINNEST_BAR * side <= filled - side <= 4 + side / 100 for side, filled in sides)

    if (fits(whole) or fits(whole, 1)) and is_filled(whole):
        return whole
    largest = [_largest(shape / video.pixel_shape, size) for shape in shapes]
    exact = min(filter(is_filled, largest), key=lambda crop: crop.width * crop.height, default=None)
    if fits(inner) and not fits(whole) and (exact is None or (left and top)):
        return inner
    if exact is not None:
        return exact
    if has_bars := min(lit.width / size[0], lit.height / size[1]) < 1 - 2 * _THINNEST_BAR:
        fault, guess = "has black bars", inner if fits(inner) and inner != whole else lit
    else:
        fault, guess = f"is {size[0] * video.pixel_shape / size[1]:.2f} times as wide as high", largest[0]
    raise WanToFightError(
        f"{video.path} {fault}, and the game is {shapes[0]:.2f} times as wide as high. Give the game's part of the "
        f"picture as WIDTH:HEIGHT:LEFT:TOP. For {'what is inside them' if has_bars else 'the middle'}, that is "
        f"--crop {guess}. If all of it is the game, that is --crop {whole}."
    )


def _largest(shape: float, size: Size) -> Crop:
    return Crop.centred(min(round(size[1] * shape), size[0]), min(round(size[0] / shape), size[1]), size)


def _lit(picture: Frames) -> Crop:
    """The box around the rows and columns that are not black."""
    level = picture.max(axis=2)
    columns, rows = (np.flatnonzero(level.mean(axis=axis) > _BLACK).tolist() for axis in (0, 1))
    if not columns or not rows:
        return Crop(*size_of(picture))
    return Crop(columns[-1] + 1 - columns[0], rows[-1] + 1 - rows[0], columns[0], rows[0])
