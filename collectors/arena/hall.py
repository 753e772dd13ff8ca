"""Arena's tournament stage: a hall with banners and a cheering crowd, the round clock, and the projectiles."""

import math
import random
from functools import lru_cache

import numpy as np

from ...episodes.frames import Size
from ...episodes.game import Box
from .canvas import Canvas, Layer, Pixels, mix, to_pixels
from .hud import AMBER, FRAME, INK, WELL, HealthBars, lettering
from .rules import GROUND, HEIGHT, READY_FRAMES, WIDTH
from .tournament import ALTITUDE, Projectile, Tournament

BEATS, BEAT_FRAMES = 4, 6
"""The hall's animation is a loop of this many pictures, each shown for this long."""
_WALL, _WOOD = (34, 26, 40), (66, 46, 42)
_SHIRTS = ((62, 68, 96), (96, 62, 66), (62, 86, 76), (90, 82, 64), (78, 64, 92))
_SKINS = ((128, 100, 84), (104, 76, 62), (140, 116, 98))
_FLAME = (5, 4)
# Of a digit's seven segments: top, upper right, lower right, bottom, lower left, upper left, middle.
_SEGMENTS = ((0, 0, 3, 1), (2, 0, 3, 3), (2, 2, 3, 5), (0, 4, 3, 5), (0, 2, 1, 5), (0, 0, 1, 3), (0, 2, 3, 3))
_DIGITS = ("012345", "12", "01346", "01236", "1256", "02356", "023456", "012", "0123456", "012356")


class Hall:
    def __init__(self, size: Size, scroll: int) -> None:
        self.size, self._bars = size, HealthBars(size, edge=2)
        self._walls = [_wall(WIDTH + scroll // 2, beat).layer(size) for beat in range(BEATS)]
        self._stands = [_stands(WIDTH + scroll, beat).layer(size) for beat in range(BEATS)]
        self._digits, self._plate = [_digit(value).layer(size) for value in range(10)], _plate().layer(size)
        self._flames = {heading: _flame(heading).layer(size) for heading in (-1, 1)}
        self._signs: dict[str, Layer] = {word: lettering(word).layer(size) for word in ("KO", "TIME")}
        self._view = lru_cache(maxsize=2 * BEATS)(self._compose)

    def backdrop(self, fight: Tournament) -> Pixels:
        return self._view(fight.camera, fight.tick // BEAT_FRAMES % BEATS).copy()

    def overlay(self, frame: Pixels, fight: Tournament) -> None:
        for projectile in filter(None, fight.projectiles):
            left, top, _, _ = box_of(projectile, fight.camera)
            self._flames[projectile.heading].paint(frame, *to_pixels(left, top, self.size))
        self._bars.paint(frame, fight)
        self._plate.paint(frame, *to_pixels(27, 0, self.size))
        for left, digit in zip((28, 33), divmod(fight.seconds_left, 10), strict=True):
            self._digits[digit].paint(frame, *to_pixels(left, 1, self.size))
        if fight.intermission > READY_FRAMES:
            word, left = ("KO", 22) if fight.frames_left else ("TIME", 14)
            self._signs[word].paint(frame, *to_pixels(left, 8, self.size))

    def _compose(self, camera: int, beat: int) -> Pixels:
        frame = np.zeros((self.size[1], self.size[0], 3), np.float32)
        self._walls[beat].paint(frame, *to_pixels(-(camera // 2), 0, self.size))
        self._stands[beat].paint(frame, *to_pixels(-camera, 0, self.size))
        self._bars.wells.paint(frame, 0, 0)
        return frame


def box_of(projectile: Projectile, camera: int) -> Box:
    """On the screen's grid. Its tail trails behind its place."""
    left, top = projectile.x - camera - 2 - (projectile.heading > 0), GROUND - ALTITUDE - _FLAME[1] // 2
    return left, top, left + _FLAME[0], top + _FLAME[1]


def _wall(width: int, beat: int) -> Canvas:
    canvas = Canvas(width, HEIGHT)
    for band in range(HEIGHT * 2):
        canvas.box(0, band / 2, width, (band + 1) / 2, mix((16, 14, 28), _WALL, min(band / 30, 1)))
    canvas.box(0, 7.5, width, 8.5, _WOOD)
    for number, x in enumerate(range(3, width, 13)):
        sway, cloth = math.sin((beat + number) * math.tau / BEATS), mix(_SHIRTS[number % len(_SHIRTS)], _WALL, 0.2)
        hem = [(x + 5 + sway, 19), (x + 2.5 + sway, 17.4), (x + sway, 19)]
        canvas.polygon([(x, 8.5), (x + 5, 8.5), (x + 5 + sway / 4, 14), *hem, (x + sway / 4, 14)], cloth)
        canvas.disc((x + 2.5, 12), 1.3, mix(cloth, (170, 160, 150), 0.4))
        glow = 0.25 + 0.15 * ((beat + number) % 2)
        canvas.stroke([(x + 9, 8.5), (x + 9, 11)], 0.25, _WOOD)
        canvas.disc((x + 9, 12.4), 2.2, mix(_WALL, (130, 90, 60), glow / 2))
        canvas.stroke([(x + 9, 12), (x + 9, 12.8)], 2, mix((120, 70, 50), (190, 140, 80), glow))
    return canvas


def _stands(width: int, beat: int) -> Canvas:
    canvas, chance = Canvas(width, HEIGHT), random.Random(2)
    canvas.box(0, 25, width, 37, (24, 20, 32))
    for y, dusk in ((24.5, 0.45), (29.5, 0.25)):
        for seat in range(0, width + 4, 4):
            x, rhythm = seat + chance.uniform(-0.8, 0.8), (beat + int(chance.random() * BEATS)) % BEATS
            shirt, skin = (mix(kinds[int(chance.random() * len(kinds))], _WALL, dusk) for kinds in (_SHIRTS, _SKINS))
            top = y - (0, 0.5, 1, 0.5)[rhythm]
            canvas.stroke([(x, top + 2.4), (x, y + 6)], 3, shirt)
            canvas.disc((x, top), 1.15, skin)
            if chance.random() < 0.4 and rhythm:
                canvas.stroke([(x + 1.3, top + 2), (x + 1.9, top - 1.2)], 0.7, skin)
    canvas.box(0, 34, width, 39, _WOOD)
    canvas.box(0, 34, width, 34.5, mix(_WOOD, (150, 120, 90), 0.4))
    x = 0.0
    while x < width:
        length = chance.uniform(7, 13)
        canvas.box(x + 0.7, 35.3, x + length - 0.7, 38.2, mix(_SHIRTS[int(chance.random() * len(_SHIRTS))], INK, 0.45))
        x += length
    canvas.box(0, 39, width, HEIGHT, (72, 62, 56))
    for row, y in enumerate((39, 41, 44)):
        canvas.box(0, y, width, y + 0.3, (52, 44, 44))
        for x in range(row * 5 - 11, width + 11, 11):
            canvas.stroke([(x, y + 0.2), (x, y + 1.8 + row)], 0.3, (52, 44, 44))
    return canvas


def _plate() -> Canvas:
    canvas = Canvas(10, 7)
    canvas.box(0, 0, 10, 7, FRAME)
    canvas.box(0.3, 0.3, 9.7, 6.7, WELL)
    return canvas


def _digit(value: int) -> Canvas:
    canvas = Canvas(3, 5)
    for segment in _DIGITS[value]:
        canvas.box(*_SEGMENTS[int(segment)], AMBER)
    return canvas


def _flame(heading: int) -> Canvas:
    canvas, front = Canvas(*_FLAME), 3 if heading > 0 else 2
    for radius, colour in ((1.95, (255, 120, 16)), (1.1, (255, 206, 130))):
        canvas.polygon([(front, 2 - radius), (front - 1.53 * radius * heading, 2), (front, 2 + radius)], colour)
        canvas.disc((front, 2), radius, colour)
    return canvas
