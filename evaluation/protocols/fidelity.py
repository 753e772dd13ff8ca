"""The short suite's pixel measures and Table 2: how like the real game's render a video is."""

from collections.abc import Callable, Iterator

import numpy as np

from ...episodes.frames import Frames
from ..config import CATEGORIES
from ..stats.samples import Sample
from ..suites.suite import Videos
from ..suites.tracks import Finding, Numbers
from .pixels import passes_swap_test, psnr, squared_error, ssim


def pixel_fidelity(drawn: Videos) -> Iterator[Sample]:
    for segment, videos in drawn:
        for index, video in enumerate(videos):
            for measure, part, value in _findings(segment.kind, video, segment.truth[index], segment.swapped[index]):
                yield Sample(measure, part, segment.sequence(index), value)


def _findings(kind: str, video: Frames, truth: Frames, swapped: Frames) -> Iterator[Finding]:
    # Frame 0 is given, so it earns nothing.
    first, video, truth, swapped = truth[:1], video[1:], truth[1:], swapped[1:]
    if kind in CATEGORIES:
        yield "fidelity/ssim", kind, ssim(video, truth)
    elif (passed := passes_swap_test(video, truth, swapped)) is not None:
        yield "swap_test" if kind == "all_keys" else "attack_swap_test", "", passed
    if kind == "all_keys":
        yield "psnr", "", (decibels := psnr(squared_error(video, truth)))
        yield "ssim", "", ssim(video, truth)
        if floor_error := squared_error(first, truth):
            yield "psnr_over_floor", "", decibels - psnr(floor_error)


def neural_fidelity(
    measure: str, compare: Callable[[Frames, Frames], Numbers], frames: int, drawn: Videos
) -> Iterator[Sample]:
    """On `frames` evenly spaced frames of each sequence, which end with its last."""
    for segment, videos in drawn:
        picked = np.arange(1, frames + 1) * segment.keys.shape[1] // frames
        values = compare(np.concatenate(videos[:, picked]), np.concatenate(segment.truth[:, picked]))
        for index, value in enumerate(values.reshape(-1, frames).mean(axis=1)):
            yield Sample(measure, segment.kind, segment.sequence(index), value)
