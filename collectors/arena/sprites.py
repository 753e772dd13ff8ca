"""Draws a look in a pose, and its portrait."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ...episodes.frames import Frames, Size, resize
from ...episodes.game import Box
from .canvas import DETAIL, Canvas, Layer, mix
from .poses import STANCES, Limb, Point, Pose
from .roster import Colour, Look

SPRITE_WIDTH, SPRITE_HEIGHT = 32, 28
"""In grid units. The fighter's feet are at the middle of the bottom edge."""
_INK, _WHITE = (14, 12, 24), (255, 255, 255)
_SOLE = 0.7
_PORTRAIT_SIZE = (112, 112)


@dataclass(frozen=True)
class Sprite:
    layer: Layer
    box: Box
    """The painted part, in grid units from the sprite's top left corner."""


@lru_cache(maxsize=1024)
def sprite(look: Look, pose: Pose, facing: int, size: Size) -> Sprite:
    canvas = _Figure(look, pose, facing).canvas
    left, top, right, bottom = (edge / DETAIL for edge in canvas.image.getbbox() or ())
    return Sprite(canvas.layer(size), (left, top, right, bottom))


def portrait(look: Look) -> Frames:
    """The fighter on guard, on a dark shade of its colour."""
    side = SPRITE_HEIGHT
    card = Canvas(side, side)
    card.box(0, 0, side, side, mix(look.colour, _INK, 0.8))
    card.disc((side / 2, side / 2), side * 0.45, mix(look.colour, _INK, 0.62))
    figure = _Figure(look, STANCES["stand"], 1).canvas.image
    card.image.alpha_composite(figure, source=((SPRITE_WIDTH - side) // 2 * DETAIL, 0))
    return resize(np.asarray(card.image.convert("RGB")), _PORTRAIT_SIZE)


class _Figure:
    def __init__(self, look: Look, pose: Pose, facing: int) -> None:
        self.canvas = Canvas(SPRITE_WIDTH, SPRITE_HEIGHT)
        self.look, self.pose, self.facing = look, pose, facing
        self.light, self.shade = mix(look.colour, _WHITE, 0.3), mix(look.colour, _INK, 0.18)
        self._limb(pose.chest, pose.back_arm, self.shade, 1.0, look.skin)
        self._limb(pose.hip, pose.back_leg, self.shade, 1.0)
        self._limb(pose.hip, pose.front_leg, look.colour, 1.05)
        self._torso()
        self._head()
        self._limb(pose.chest, pose.front_arm, look.colour, pose.fist, look.skin)

    def _at(self, point: Point, forward: float = 0, up: float = 0) -> Point:
        x, y = point[0] + forward, point[1] * self.look.height + up
        return SPRITE_WIDTH / 2 + x * self.facing, SPRITE_HEIGHT - _SOLE - y

    def _part(self, points: list[Point], width: float, colour: Colour) -> None:
        """An outlined stroke with a highlight along its upper side."""
        self.canvas.stroke(points, width + self.look.outline, _INK)
        self.canvas.stroke(points, width, colour)
        shine = [(x - width * 0.14, y - width * 0.18) for x, y in points]
        self.canvas.stroke(shine, width * 0.3, mix(colour, _WHITE, 0.16))

    def _limb(self, root: Point, limb: Limb, colour: Colour, tip: float, skin: Colour | None = None) -> None:
        self._part([self._at(root), self._at(limb[0]), self._at(limb[1])], self.look.limb, colour)
        if skin:
            self.canvas.stroke([self._at(limb[0]), self._at(limb[1])], self.look.limb, skin)
        self._part([self._at(limb[1])], (self.look.limb + 0.4) * tip, skin or mix(colour, _WHITE, 0.25))

    def _torso(self) -> None:
        (hip_x, hip_y), (chest_x, chest_y) = self.pose.hip, self.pose.chest
        along_x, along_y = chest_x - hip_x, chest_y - hip_y
        inset = min(self.look.torso / 24, 0.4)
        low, high = (
            (hip_x + along_x * inset, hip_y + along_y * inset),
            (chest_x - along_x * inset, chest_y - along_y * inset),
        )
        self._part([self._at(low), self._at(high)], self.look.torso, self.look.colour)
        across = self.look.torso * 0.42 / float(np.hypot(along_x, along_y))
        belt = [self._at(self.pose.hip, side * along_y * across, 0.5 - side * along_x * across) for side in (-1, 1)]
        self.canvas.stroke(belt, 0.7, mix(self.look.colour, _INK, 0.5))

    def _head(self) -> None:
        canvas, radius, face = self.canvas, self.look.head_radius, self.look.skin or self.look.colour

        def at(*offsets: Point) -> list[Point]:
            return [self._at(self.pose.head, forward * radius, up * radius) for forward, up in offsets]

        def plate(points: list[Point], colour: Colour) -> None:
            canvas.stroke([*points, points[0]], self.look.outline, _INK)
            canvas.polygon(points, colour)

        if self.look.head == "flame":
            tufts = at(
                (0.9, 0.4),
                (0.5, 1.55),
                (0.1, 1.0),
                (-0.6, 1.7),
                (-0.7, 0.9),
                (-1.7, 1.1),
                (-1.1, 0.3),
                (-1.6, -0.1),
                (0, -0.5),
            )
            plate(tufts, self.light)
        elif self.look.head == "horns":
            for side in (-1, 1):
                plate(
                    at((side * 0.4, 0.8), (side * 1.1, 1.0), (side * 1.35, 1.7), (side * 1.6, 0.7), (side * 0.8, 0.1)),
                    self.light,
                )
        if self.look.head == "screen":
            self._part(at((-0.2, 0.8), (-0.35, 1.4)), 0.5, self.light)
            self._part(at((-0.35, 1.45)), 1.3, self.light)
            plate(at((-1, -0.85), (1, -0.85), (1, 0.85), (-1, 0.85)), face)
        else:
            self._part(at((0, 0)), 2 * radius, face)
        canvas.stroke(at((-0.05, 0), (0.68, 0)), radius * 0.5, mix(self.look.colour, _INK, 0.8))
        for forward in (0.08, 0.58):
            eye = (
                at((forward - 0.1, 0), (forward + 0.1, 0)) if self.pose.hurt else at((forward, 0.06), (forward, -0.06))
            )
            canvas.stroke(eye, 0.3 if self.pose.hurt else 0.55, _WHITE)
        if self.look.head == "hat":
            plate(at((-2.0, 0.4), (0, 1.55), (2.0, 0.4)), self.light)
