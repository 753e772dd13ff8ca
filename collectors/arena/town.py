"""Arena's street stage: a market and a harbour, the fighters' shadows, the sparks and the stamina gauges."""

import math

from ...episodes.frames import Size
from .canvas import Canvas, Layer, Pixels, mix, to_pixels
from .hud import FRAME, INK, WELL, HealthBars, lettering
from .roster import Colour
from .rules import GROUND, HEIGHT, READY_FRAMES, WIDTH
from .street import FULL_STAMINA, SPARK_FRAMES, Backdrop, Street

_EDGE, _KERB = 4, 38
_GAUGE_TOP, _GAUGE_BOTTOM, _GAUGE_COLOUR = 5, 7, (120, 200, 170)
_GAUGE_LEFTS = (_EDGE, WIDTH - _EDGE - FULL_STAMINA)
_SHADOW, _SHADOW_OPACITY = (16, 4), 0.5
_SPARK_SIDE, _SPARK_RADII = 10, (2.8, 4.8, 3.8)
_SPARK_COLOURS = {False: (255, 190, 70), True: (150, 200, 255)}


class Town:
    def __init__(self, size: Size) -> None:
        self.size, self._bars, self._sign = size, HealthBars(size, _EDGE), lettering("KO").layer(size)
        self._views: dict[Backdrop, Pixels] = {"market": self._compose(_market()), "harbour": self._compose(_harbour())}
        solid = _shadow().layer(size)
        self._shadow = Layer(solid.colour * _SHADOW_OPACITY, 1 - (1 - solid.clear) * _SHADOW_OPACITY)
        self._sparks = {
            blocked: [_spark(radius, colour).layer(size) for radius in _SPARK_RADII]
            for blocked, colour in _SPARK_COLOURS.items()
        }

    def backdrop(self, fight: Street) -> Pixels:
        frame = self._views[fight.backdrop].copy()
        for fighter in fight.fighters:
            self._shadow.paint(frame, *to_pixels(fighter.x - _SHADOW[0] // 2, GROUND - _SHADOW[1] // 2, self.size))
        return frame

    def overlay(self, frame: Pixels, fight: Street) -> None:
        for spark in fight.sparks:
            corner = to_pixels(spark.x - _SPARK_SIDE // 2, GROUND - spark.y - _SPARK_SIDE // 2, self.size)
            self._sparks[spark.blocked][spark.age * len(_SPARK_RADII) // SPARK_FRAMES].paint(frame, *corner)
        self._bars.paint(frame, fight)
        for player, (left, condition) in enumerate(zip(_GAUGE_LEFTS, fight.conditions, strict=True)):
            # Each fills from its side of the screen, the other way from a health bar.
            lit = left + player * (FULL_STAMINA - condition.stamina)
            for start, length, colour in ((left, FULL_STAMINA, WELL), (lit, condition.stamina, _GAUGE_COLOUR)):
                x0, y0 = to_pixels(start, _GAUGE_TOP, self.size)
                x1, y1 = to_pixels(start + length, _GAUGE_BOTTOM, self.size)
                frame[y0:y1, x0:x1] = colour
        if fight.intermission > READY_FRAMES:
            self._sign.paint(frame, *to_pixels(22, 8, self.size))

    def _compose(self, canvas: Canvas) -> Pixels:
        for left in _GAUGE_LEFTS:
            canvas.box(left - 0.3, _GAUGE_TOP - 0.3, left + FULL_STAMINA + 0.3, _GAUGE_BOTTOM + 0.3, FRAME)
        frame = canvas.layer(self.size).colour
        self._bars.wells.paint(frame, 0, 0)
        return frame


def _sky(high: Colour, low: Colour, horizon: int) -> Canvas:
    canvas = Canvas(WIDTH, HEIGHT)
    for band in range(HEIGHT * 2):
        canvas.box(0, band / 2, WIDTH, (band + 1) / 2, mix(high, low, min(band / 2 / horizon, 1)))
    return canvas


def _pave(canvas: Canvas, colour: Colour, slab: int) -> None:
    joint = mix(colour, INK, 0.2)
    canvas.box(0, _KERB, WIDTH, HEIGHT, colour)
    for row, y in enumerate((_KERB, _KERB + 2.5, _KERB + 6)):
        canvas.box(0, y, WIDTH, y + 0.5, joint)
        for x in range(row * 3 % slab, WIDTH, slab):
            canvas.box(x, y, x + 0.5, y + 2.5 + row, joint)


def _market() -> Canvas:
    canvas = _sky((84, 124, 168), (156, 180, 196), 22)
    houses = ((0, 17, 12, (148, 112, 96)), (17, 33, 16, (160, 148, 120)), (33, 47, 10, (112, 124, 132)))
    for left, right, top, wall in (*houses, (47, WIDTH, 14, (140, 104, 108))):
        dark = mix(wall, INK, 0.4)
        canvas.box(left, top, right, _KERB, wall)
        canvas.box(left, top, right, top + 1, dark)
        for x in range(left + 2, right - 3, 5):
            for y in range(top + 3, 23, 6):
                canvas.box(x, y, x + 2.5, y + 3.5, (76, 88, 112))
        canvas.box(left + 2, 29, right - 2, _KERB, dark)
        canvas.box(left + 2, 35, right - 6, _KERB, (128, 100, 72))
        for stripe, x in enumerate(range(left + 1, right - 2, 2)):
            canvas.box(x, 27, x + 2, 29.5, (184, 176, 160) if stripe % 2 else mix(wall, (120, 56, 60), 0.6))
    _pave(canvas, (144, 138, 130), 9)
    return canvas


def _harbour() -> Canvas:
    canvas, hull = _sky((64, 56, 108), (188, 128, 108), 26), (68, 56, 84)
    canvas.disc((22, 24), 5, (216, 172, 124))
    canvas.box(0, 26, WIDTH, _KERB, (68, 92, 120))
    for wave in range(24):
        x, y = wave * 23 % WIDTH, 27 + wave * 7 % 10
        canvas.box(x, y, x + 4, y + 0.5, (164, 136, 124) if 14 < x < 26 else (92, 116, 140))
    canvas.polygon([(36, 24), (60, 24), (57, 29), (39, 29)], hull)
    canvas.box(47.5, 10, 48.5, 24, hull)
    canvas.polygon([(49, 11), (58, 22.5), (49, 22.5)], (172, 152, 148))
    canvas.polygon([(47, 13), (47, 22.5), (40, 22.5)], (148, 128, 136))
    canvas.polygon([(4, 27), (5, 14), (8, 14), (9, 27)], hull)
    canvas.box(5, 12, 8, 14, (216, 172, 124))
    canvas.polygon([(4, 12), (6.5, 10), (9, 12)], hull)
    for x in range(2, WIDTH, 12):
        canvas.stroke([(x, 35), (x, _KERB)], 1.6, (84, 64, 56))
    _pave(canvas, (132, 104, 80), 16)
    return canvas


def _shadow() -> Canvas:
    canvas, (across, down) = Canvas(*_SHADOW), _SHADOW
    turns = [step * math.tau / 32 for step in range(32)]
    canvas.polygon([(across / 2 * (1 + math.cos(turn)), down / 2 * (1 + math.sin(turn))) for turn in turns], INK)
    return canvas


def _spark(radius: float, colour: Colour) -> Canvas:
    """A star, which is turned by another angle at each size."""
    canvas, middle = Canvas(_SPARK_SIDE, _SPARK_SIDE), _SPARK_SIDE / 2
    for reach, shade in ((radius, colour), (radius / 2, (255, 255, 240))):
        rays = [(reach * (0.45 if ray % 2 else 1), radius + ray * math.tau / 12) for ray in range(12)]
        canvas.polygon([(middle + far * math.cos(turn), middle + far * math.sin(turn)) for far, turn in rays], shade)
    return canvas
