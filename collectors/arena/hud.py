"""What Arena draws over any stage: the health bars, and the signs that end a round."""

import math

from ...episodes.frames import Size
from .canvas import Canvas, Pixels, to_pixels
from .poses import Point
from .rules import FULL_HEALTH, WIDTH, Fight

INK, AMBER, FRAME, WELL = (12, 12, 34), (240, 160, 96), (110, 90, 110), (36, 20, 32)
_TOP, _BOTTOM = 2, 4
_RING = [(14.4 + 3.2 * math.cos(step * math.pi / 12), 6 + 4 * math.sin(step * math.pi / 12)) for step in range(25)]
_WORDS: dict[str, tuple[int, list[list[Point]]]] = {
    "KO": (20, [[(2.4, 2), (2.4, 10)], [(7.6, 2), (3, 6), (7.8, 10)], _RING]),
    "TIME": (36, [
        [(2, 2), (8, 2)], [(5, 2), (5, 10)], [(12, 2), (12, 10)], [(16, 10), (16, 2), (20, 7), (24, 2), (24, 10)],
        [(34, 2), (28, 2), (28, 10), (34, 10)], [(28, 6), (32.5, 6)],
    ]),
}  # fmt: skip


class HealthBars:
    """Each is `edge` from its side of the screen. `wells` is how they look when empty."""

    def __init__(self, size: Size, edge: int) -> None:
        self.size, self._edge, canvas = size, edge, Canvas(WIDTH, _BOTTOM + 2)
        for left in (edge, WIDTH - edge - FULL_HEALTH):
            canvas.box(left - 0.3, _TOP - 0.3, left + FULL_HEALTH + 0.3, _BOTTOM + 0.3, FRAME)
            canvas.box(left, _TOP, left + FULL_HEALTH, _BOTTOM, WELL)
        canvas.polygon([(30, 3), (32, 1), (34, 3), (32, 5)], FRAME)
        self.wells = canvas.layer(size)

    def paint(self, frame: Pixels, fight: Fight) -> None:
        first, second = (fighter.health for fighter in fight.fighters)
        for left, length in ((self._edge + FULL_HEALTH - first, first), (WIDTH - self._edge - FULL_HEALTH, second)):
            x0, y0 = to_pixels(left, _TOP, self.size)
            x1, y1 = to_pixels(left + length, _BOTTOM, self.size)
            frame[y0:y1, x0:x1] = AMBER


def lettering(word: str) -> Canvas:
    across, lines = _WORDS[word]
    canvas = Canvas(across, 12)
    for width, colour in ((2.6, INK), (1.8, AMBER)):
        for line in lines:
            canvas.stroke(line, width, colour)
    return canvas
