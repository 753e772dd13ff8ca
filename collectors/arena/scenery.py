"""Arena's still and scrolling stages: a temple roof at dusk."""

import math
import random

import numpy as np

from ...episodes.frames import Size
from .canvas import Canvas, Pixels, mix, to_pixels
from .hud import HealthBars, lettering
from .rules import GROUND, HEIGHT, READY_FRAMES, WIDTH, Fight

_NIGHT, _DUSK = (12, 12, 34), (62, 36, 66)


class Scenery:
    """`scroll` is how much wider than the screen the stage is. A stage that scrolls also animates."""

    def __init__(self, size: Size, scroll: int) -> None:
        self.size, self.scroll = size, scroll
        self._sky, self._cloud = _sky().layer(size), _cloud().layer(size)
        self._hills, self._roof = _hills(WIDTH + scroll // 2).layer(size), _roof(WIDTH + scroll).layer(size)
        self._bars, self._sign = HealthBars(size, edge=4), lettering("KO").layer(size)
        self._still = self._compose(0, 0)

    def backdrop(self, fight: Fight) -> Pixels:
        return self._compose(fight.camera, fight.tick) if self.scroll else self._still.copy()

    def overlay(self, frame: Pixels, fight: Fight) -> None:
        self._bars.paint(frame, fight)
        if fight.intermission > READY_FRAMES:
            self._sign.paint(frame, *to_pixels(22, 8, self.size))

    def _compose(self, camera: int, tick: int) -> Pixels:
        frame = np.array(self._sky.colour)
        for offset, height in ((14, 9), (62, 15)):
            self._cloud.paint(frame, *to_pixels((offset + tick / 6) % (WIDTH + 20) - 20, height, self.size))
        self._hills.paint(frame, *to_pixels(-(camera // 2), 0, self.size))
        self._roof.paint(frame, *to_pixels(-camera, 0, self.size))
        self._bars.wells.paint(frame, 0, 0)
        return frame


def _sky() -> Canvas:
    canvas, chance = Canvas(WIDTH, HEIGHT), random.Random(1)
    for band in range(HEIGHT * 4):
        canvas.box(0, band / 4, WIDTH, (band + 1) / 4, mix(_NIGHT, _DUSK, min(band / 130, 1) ** 1.6))
    for _ in range(70):
        canvas.disc((chance.random() * WIDTH, 5 + chance.random() * 17), 0.07 + chance.random() * 0.08, (150, 150, 190))
    canvas.disc((47, 15), 5.5, (72, 62, 92))
    for crater, radius in (((45.2, 13.6), 1.2), ((48.8, 16.8), 0.9), ((49, 12.8), 0.6)):
        canvas.disc(crater, radius, (64, 54, 84))
    return canvas


def _cloud() -> Canvas:
    canvas = Canvas(20, 5)
    canvas.stroke([(2, 3.4), (18, 3.4)], 1.6, (44, 34, 64))
    canvas.stroke([(6, 2.2), (13, 2.2)], 2.2, (44, 34, 64))
    return canvas


def _hills(width: int) -> Canvas:
    canvas = Canvas(width, HEIGHT)
    for base, period, colour in ((27, 4.6, (42, 28, 58)), (33, 3.1, (30, 22, 46))):
        ridge = [
            (x, base + 3 * math.sin(x / period + base) + 1.2 * math.sin(x * 1.9 / period))
            for x in range(0, width + 2, 2)
        ]
        canvas.polygon([(0, HEIGHT), *ridge, (width, HEIGHT)], colour)
    for floor in range(4):
        y, half = 34 - floor * 3.6, 5.4 - floor
        canvas.box(13 - half / 2, y, 13 + half / 2, y + 6, (22, 18, 38))
        canvas.polygon([(13 - half, y), (13, y - 2.2), (13 + half, y), (13, y + 0.5)], (22, 18, 38))
        canvas.box(12.75, y + 0.8, 13.25, y + 1.5, (120, 84, 60))
    return canvas


def _roof(width: int) -> Canvas:
    canvas = Canvas(width, HEIGHT)
    canvas.box(0, 37.6, width, 38.2, (44, 30, 44))
    for x in range(0, width + 1, 8):
        canvas.stroke([(x, 36.8), (x, 42)], 0.8, (44, 30, 44))
    canvas.box(0, GROUND - 3, width, HEIGHT, (56, 44, 54))
    for row, y in enumerate((GROUND - 3, GROUND - 1.2, GROUND + 1.2)):
        canvas.box(0, y, width, y + 0.2, (40, 30, 42))
        for x in range(row * 3 - 8, width + 8, 8):
            canvas.stroke([(x, y + 0.1), (x - 0.6, y + 1.7 + row * 0.6)], 0.16, (40, 30, 42))
    return canvas
