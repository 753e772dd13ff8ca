"""Finds the fighters in the picture by their portraits' colours, for bots that have no telemetry to steer by.

It is histogram back-projection (Swain and Ballard, 1991). It only aims the keys, and is never stored.
"""

import numpy as np
from numpy.typing import NDArray

from ...episodes.frames import Frames
from ...episodes.game import FighterTelemetry, Start
from ..checks.pads import colours

_SAMPLED_ROWS, _COLOURS, _STALE_FRAMES = 100, 1 << 15, 3
_UNMOVED = 0.25
"""What a pixel counts for if it is as it was at the start, since it may then be scenery."""


def colour_weights(fighter: Frames, scene: Frames) -> NDArray[np.float32]:
    """For each of the `colours`, the share of the scene's pixels [..., 3] that the fighter's account for."""
    in_fighter, in_scene = (np.bincount(colours(one), minlength=_COLOURS) for one in (fighter, scene))
    return np.minimum(in_fighter / np.maximum(in_scene, 1), 1).astype(np.float32)


class Sight:
    def __init__(self, start: Start) -> None:
        self._stride, self._frame, self._age = max(len(start.frame) // _SAMPLED_ROWS, 1), start.frame, _STALE_FRAMES
        self._first, self._seen = self._sample(start.frame), tuple[FighterTelemetry, ...]()
        portraits = [player.portrait for player in start.players]
        # A portrait from a file may be drawn at any scale.
        self._sizes = [
            np.minimum(portrait.shape[1::-1], np.divide(start.frame.shape[1::-1], (4, 2))) for portrait in portraits
        ]
        one, other = (colour_weights(portrait, start.frame) for portrait in portraits)
        self._weights = np.maximum(one - other, 0), np.maximum(other - one, 0)

    def see(self, frame: Frames) -> None:
        self._frame, self._age = frame, self._age + 1

    def fighters(self) -> tuple[FighterTelemetry, ...]:
        """Where they seem to be in the latest frame. Empty if their colours do not tell."""
        if self._age >= _STALE_FRAMES:
            self._age, self._seen = 0, self._look(self._sample(self._frame))
        return self._seen

    def _look(self, picture: NDArray[np.int64]) -> tuple[FighterTelemetry, ...]:
        # Here, so that playing the shipped engine needs no OpenCV.
        import cv2

        found, trust = [], np.where(picture == self._first, np.float32(_UNMOVED), np.float32(1))
        for weights, size in zip(self._weights, self._sizes, strict=True):
            window = [max(int(side / self._stride), 1) for side in size]
            _, best, _, place = cv2.minMaxLoc(
                cv2.GaussianBlur(weights[picture] * trust, [side | 1 for side in window], 0)
            )
            if best <= 0:
                return ()
            left, top = np.multiply(place, self._stride) - size / 2
            found.append(FighterTelemetry((left, top, left + size[0], top + size[1]), None, None))
        return tuple(found)

    def _sample(self, frame: Frames) -> NDArray[np.int64]:
        sampled = frame[:: self._stride, :: self._stride]
        return colours(sampled).reshape(sampled.shape[:2])
