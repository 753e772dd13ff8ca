"""The ways in which a generated fighter goes wrong, done to a real frame. The reader must not call these whole."""

from typing import Literal, NamedTuple, get_args

import cv2
import numpy as np
from numpy.random import Generator

from ...episodes.frames import Frames, size_of
from ..suites.tracks import Numbers

Fault = Literal["erased", "faded", "smeared", "doubled"]
FAULTS: tuple[Fault, ...] = get_args(Fault)
_DIFFERS = 12
"""A pixel in a fighter's box is the fighter's if a channel is this far from the stage's."""


class Spoilt(NamedTuple):
    frame: Frames
    players: list[int]
    """Those whose fighters are spoilt: both, if their boxes meet."""
    copy_shift: float = 0
    """How far right a double stands, as a share of the screen."""


def spoil(frame: Frames, backdrop: Frames, boxes: Numbers, player: int, fault: Fault, random: Generator) -> Spoilt:
    """`backdrop` is the picture with no fighters, and `boxes` [players, 4] are shares of the screen."""
    size = size_of(frame)
    pixels = (boxes * (size * 2)).clip(0, size * 2)
    meet = (pixels[:, :2].max(axis=0) < pixels[:, 2:].min(axis=0)).all()
    players = [0, 1] if meet else [player]
    left, top = np.floor(pixels[players, :2].min(axis=0)).astype(int)
    right, bottom = np.ceil(pixels[players, 2:].max(axis=0)).astype(int)
    width = (pixels[player, 2:] - pixels[player, :2]).min()
    layer = np.zeros(frame.shape, np.float32)
    layer[top:bottom, left:right] = (frame.astype(np.float32) - backdrop)[top:bottom, left:right]

    if fault == "doubled":
        shifts = np.arange(-left, size[0] - right + 1)
        other = pixels[1 - player]
        clear = meet | (right + shifts <= other[0]) | (left + shifts >= other[2])
        if len(shifts := shifts[clear & (np.abs(shifts) >= width / 2)]):
            shift = int(random.choice(shifts))
            cover = random.uniform(0.7, 1) * (np.abs(layer).max(axis=2, keepdims=True) > _DIFFERS)
            copy = np.roll(cover, shift, axis=1) * (np.roll(frame, shift, axis=1).astype(np.float32) - frame)
            return Spoilt(_pixels(frame + copy), players, shift / size[0])
        return Spoilt(frame, [])
    if fault == "smeared":
        length = round(width * random.uniform(0.5, 1.2)) | 1
        kernel = [(length, 1), (length // 2 | 1, length), (length, length)][random.integers(3)]
        return Spoilt(_pixels(frame - layer + cv2.blur(layer, kernel)), players)
    return Spoilt(_pixels(frame - layer * (random.uniform(0.5, 0.85) if fault == "faded" else 1)), players)


def soften(frame: Frames, random: Generator) -> Frames:
    """The slight blur and blotches of any codec, which must change no reading."""
    blurred = cv2.GaussianBlur(frame, (3, 3), random.uniform(0.2, 0.7))
    blotches = random.normal(0, random.uniform(0, 6), (frame.shape[0] // 2, frame.shape[1] // 2, 3))
    return _pixels(blurred + cv2.resize(blotches.astype(np.float32), size_of(frame)))


def _pixels(values: np.ndarray) -> Frames:
    return np.asarray(values.round().clip(0, 255), np.uint8)
