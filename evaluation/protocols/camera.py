"""Follows a scrolling camera by the ground at the fighters' feet, so that a move can be measured against the stage."""

from dataclasses import replace

import cv2
import numpy as np

from ...episodes.frames import Frames, resize
from ..judges.backdrops import covered
from ..judges.examples import READER_SIZE
from ..suites.tracks import Flags, Numbers, Track

_GROUND = 1 / 8
"""The share of the screen, above and below the feet, that scrolls with the fighters. What is further off is slower."""
_WIDTH, _FASTEST = 256, 8
"""The ground is compared at this width, and may move this many of those pixels in a frame."""
_MISMATCH = 16
"""No pixel counts for more grey levels than this, or a gauge that is drawn over the ground would hold it still."""
_EXPLAINED = 0.7
"""A shift must leave less than this share of the error. Noise and flicker then move no camera."""


def ground_rows(real: Track, moving_rows: Flags) -> Flags:
    """Those of the reader's `moving_rows` that are near the feet. A still stage has none."""
    heights = (np.arange(len(moving_rows)) + 0.5) / len(moving_rows)
    return np.asarray(moving_rows & (np.abs(heights - real.boxes[..., 3].max()) <= _GROUND))


def pan(video: Frames, boxes: Numbers, rows: Flags) -> Numbers:
    """[T]: how far right the camera has gone since the first frame, as a share of the screen."""
    strips = np.concatenate([resize(frame, READER_SIZE)[rows] for frame in video]).mean(axis=-1, dtype=np.float32)
    ground = cv2.resize(strips, (_WIDTH, len(strips))).reshape(len(video), -1, _WIDTH)
    uncovered = ~covered(boxes, (_WIDTH, len(rows)), reach=0.15)[:, rows]
    shifts, errors = np.arange(-_FASTEST, _FASTEST + 1), []
    after = np.s_[1:, :, _FASTEST:-_FASTEST]
    for shift in shifts:
        before = np.s_[:-1, :, _FASTEST + shift : _WIDTH - _FASTEST + shift]
        shared = uncovered[after] & uncovered[before]
        squares = np.square(ground[after] - ground[before]).clip(max=_MISMATCH**2)
        errors.append(((squares * shared).sum(axis=(1, 2)) + _MISMATCH**2) / (shared.sum(axis=(1, 2)) + 1))
    moved = np.min(errors, axis=0) < _EXPLAINED * errors[_FASTEST]
    steps = np.where(moved, shifts[np.argmin(errors, axis=0)], 0)
    return np.asarray(np.append(0, steps.cumsum()) / _WIDTH, np.float32)


def on_stage(track: Track, video: Frames, rows: Flags) -> Track:
    """`track` with its boxes where they would be if the camera of its `video` had kept still."""
    if not rows.any():
        return track
    return replace(
        track, boxes=track.boxes + pan(video, track.boxes, rows)[:, None, None] * np.array([1, 0, 1, 0], np.float32)
    )
