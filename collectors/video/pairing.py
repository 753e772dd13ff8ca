"""Pairs the rows of a key trace with the frames of a video, by the time at which each was held and shown."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...episodes.errors import WanToFightError
from ...episodes.keys import FPS, Keys, cancel_opposites
from ...episodes.trace import MAX_ROWS
from ...episodes.trace_times import Seconds
from .video_file import VideoFile

_RATE_TOLERANCE = 0.03
_LONGEST_OVERRUN = 1.0
"""In seconds. A key logger is seldom stopped at the same moment as the recorder."""


@dataclass(frozen=True)
class Timing:
    """What the user says of a trace."""

    offset: int | None = None
    """The video's frame during which the first row is held. By default the first."""
    frames_per_row: int | None = None
    rows_per_second: float | None = None
    game_rate: int = FPS
    """The rows a second to bring it to."""


@dataclass(frozen=True)
class Pairing:
    keys: Keys
    """[T, players, 8], at about the game's rate."""
    frames: NDArray[np.intp]
    """[T + 1] numbers of the video's frames. Row i is held during the i-th and produces the next."""
    left_out: int
    """How many such rows lie before the video's start or after its end."""
    rule: str


def pair(video: VideoFile, keys: Keys, times: Seconds | None, timing: Timing) -> Pairing:
    """`times` are those of the trace's time column."""
    rate = timing.game_rate
    if not _stride(1 / video.rate, rate):
        raise WanToFightError(f"{video.path} has {video.rate:.2f} frames a second. Record it at {rate} or {2 * rate}.")
    if times is not None and timing.offset is None:
        _check_origin(video, times, 1 / rate)
    offset = timing.offset or 0
    shown = np.arange(len(video.times)) / video.rate if timing.frames_per_row else video.times
    origin = shown[offset] if 0 <= offset < len(shown) else offset / video.rate
    starts, rule = _starts(video, len(keys), times, timing)
    rows, edges = _at_game_rate(keys, starts, rate)
    edges, margin = edges + origin, 0.5 / video.rate
    if edges[-2] < -margin:
        raise WanToFightError(f"With --offset {offset}, the key trace ends before the video starts.")
    inside = np.flatnonzero((edges >= -margin) & (edges < shown[-1] + margin))
    frames = np.searchsorted((shown[:-1] + shown[1:]) / 2, edges[inside], side="right")
    video.check_even(frames.max(initial=0))
    spare = shown[-1] - edges[-1]
    if times is None and timing == Timing(timing.offset, game_rate=rate):
        _check_reading(video, len(keys), offset, spare, rate)
    if len(frames) < 2 or spare < -_LONGEST_OVERRUN:
        advice = "the trace's time column" if times is not None else "give --rows-per-second if that rate is wrong"
        raise WanToFightError(
            f"The key trace has {len(keys)} rows, and {video.path} is too short for them. Paired {rule}, they last "
            f"{edges[-1] - origin:.1f} s, and the video has {max(shown[-1] - origin, 0):.1f} s from frame "
            f"{offset}. Check --offset, and {advice}."
        )
    return Pairing(rows[inside[:-1]], frames, len(rows) - len(frames) + 1, rule)


def _stride(step: float, rate: int) -> int:
    """How many steps of that many seconds make one of the game's rows, or 0 if no whole number does."""
    stride = round(1 / (rate * step))
    return stride if stride and abs(1 / (rate * stride * step) - 1) <= _RATE_TOLERANCE else 0


def _starts(video: VideoFile, rows: int, times: Seconds | None, timing: Timing) -> tuple[Seconds, str]:
    """When each row is first held, and by which rule."""
    count, rate = timing.frames_per_row, timing.rows_per_second
    if (times is not None) + (count is not None) + (rate is not None) > 1:
        raise WanToFightError(
            "Only one of a time column, --frames-per-row and --rows-per-second can time a trace. Leave the other out."
        )
    if times is not None:
        return times - times[0], "by the trace's time column"
    numbers = np.arange(rows, dtype=np.float64)
    if count is not None:
        return numbers * count / video.rate, f"at {count} of the video's frames a row"
    return numbers / (rate or timing.game_rate), f"at {rate or timing.game_rate:g} rows a second"


def _at_game_rate(keys: Keys, starts: Seconds, rate: int) -> tuple[Keys, Seconds]:
    """T rows, and the T + 1 times between which they are held."""
    if not starts[-1] < MAX_ROWS / FPS * (1 + _RATE_TOLERANCE):
        raise WanToFightError(f"The key trace lasts {starts[-1]:.0f} s, and the limit is an hour. Check its times.")
    steps = np.diff(starts) if len(starts) > 1 else np.array([1 / rate])
    step = float(steps.mean())
    if (stride := _stride(step, rate)) and np.abs(steps / step - 1).max() < 0.6:
        # Evenly spaced rows keep their own times, so that none is repeated or dropped.
        picks = np.arange(0, len(keys), stride)
        edges = np.append(starts[picks], starts[picks[-1]] + stride * step)
    else:
        step = min(float(np.median(steps)), 1 / rate)
        edges = np.arange(max(round((starts[-1] + step) * rate), 1) + 1, dtype=np.float64) / rate
        picks = np.searchsorted(starts, edges[:-1] + step / 2) - 1
    held = keys[picks]
    # A tap that begins and ends between two picked rows still moved a fighter.
    taps = np.logical_or.reduceat(keys, picks) & ~np.concatenate([held[1:], held[-1:]])
    return held | cancel_opposites(held | taps), edges


def _check_origin(video: VideoFile, times: Seconds, row_seconds: float) -> None:
    """Times that start after 0 and lie within the video may be on its clock, or on the key logger's."""
    if times[0] > 1.5 * row_seconds and times[-1] < video.times[-1] + row_seconds / 2:
        raise WanToFightError(
            f"The trace's time column starts at {times[0]:g} s. If that is counted from the start of {video.path}, "
            f"give --offset {round(times[0] * video.rate)}. If the first row is held during the first frame, give "
            "--offset 0."
        )


def _check_reading(video: VideoFile, rows: int, offset: int, spare: float, rate: int) -> None:
    """Refuse a trace whose length fits the video only if its rows count frames, as an emulator's log does.

    `spare` is how many seconds of video are left after the trace, at the game's `rate` of rows a second.
    """
    row_seconds = 1 / rate
    for count in {1, _stride(1 / video.rate, rate)}:
        by_count = (len(video.times) - 1 - offset - rows * count) / video.rate
        # A video may well be longer than its trace, so then the other reading must fit far better.
        fits_far_better = 4 * abs(by_count) + row_seconds < abs(spare)
        overruns = spare < -1.5 * row_seconds and by_count > -row_seconds and abs(by_count) + row_seconds / 2 < -spare
        if fits_far_better or overruns:
            raise WanToFightError(
                f"The key trace has {rows} rows, and {video.path} has {len(video.times) - offset} frames from frame "
                f"{offset}, at {video.rate:.2f} a second. Those lengths fit only if the rows count frames, as an "
                f"emulator's log does. If so, give --frames-per-row {count}. If each row is 1/{rate} s, give "
                f"--rows-per-second {rate}."
            )
