"""Shapes in grid units, painted finely and then shrunk to any frame size."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from ...episodes.frames import Size, resize
from .poses import Point
from .roster import Colour
from .rules import HEIGHT, WIDTH

Pixels = NDArray[np.float32]
DETAIL = 16
"""Painted pixels a grid unit: twice those of a 512x384 frame, so that its edges are smooth."""


def mix(colour: Colour, other: Colour, share: float) -> Colour:
    red, green, blue = (round(a + (b - a) * share) for a, b in zip(colour, other, strict=True))
    return red, green, blue


def to_pixels(x: float, y: float, size: Size) -> tuple[int, int]:
    return round(x * size[0] / WIDTH), round(y * size[1] / HEIGHT)


@dataclass(frozen=True)
class Layer:
    """A transparent picture at frame scale, with its colour multiplied by its opacity."""

    colour: Pixels
    clear: Pixels

    def paint(self, frame: Pixels, left: int, top: int) -> None:
        height, width = self.colour.shape[:2]
        x0, y0 = max(left, 0), max(top, 0)
        x1, y1 = min(left + width, frame.shape[1]), min(top + height, frame.shape[0])
        if x0 < x1 and y0 < y1:
            part = np.s_[y0 - top : y1 - top, x0 - left : x1 - left]
            frame[y0:y1, x0:x1] = frame[y0:y1, x0:x1] * self.clear[part] + self.colour[part]


class Canvas:
    """`width` by `height` units, with y down."""

    def __init__(self, width: int, height: int) -> None:
        self.units = width, height
        self.image = Image.new("RGBA", (width * DETAIL, height * DETAIL))
        self._draw = ImageDraw.Draw(self.image)

    def disc(self, centre: Point, radius: float, colour: Colour) -> None:
        self._draw.circle((centre[0] * DETAIL, centre[1] * DETAIL), radius * DETAIL, colour)

    def stroke(self, points: Sequence[Point], width: float, colour: Colour) -> None:
        self._draw.line([(x * DETAIL, y * DETAIL) for x, y in points], colour, round(width * DETAIL))
        for point in points:
            self.disc(point, width / 2, colour)

    def polygon(self, points: Sequence[Point], colour: Colour) -> None:
        self._draw.polygon([(x * DETAIL, y * DETAIL) for x, y in points], colour)

    def box(self, left: float, top: float, right: float, bottom: float, colour: Colour) -> None:
        self._draw.rectangle((left * DETAIL, top * DETAIL, right * DETAIL - 1, bottom * DETAIL - 1), colour)

    def layer(self, size: Size) -> Layer:
        """The picture as it appears in frames of `size`."""
        # Unpainted pixels are zero in all four channels, so averaging premultiplies the colour.
        pixels = resize(np.asarray(self.image), to_pixels(*self.units, size)).astype(np.float32)
        return Layer(pixels[..., :3].copy(), np.repeat(1 - pixels[..., 3:] / 255, 3, axis=2))
