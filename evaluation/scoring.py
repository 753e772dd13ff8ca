"""Scores subjects on the short suite, which needs no judge and no download."""

import math
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path

import numpy as np

from ..collectors.moves import EVERY_MOVE, random_match
from ..episodes.frames import Frames, size_of
from ..episodes.keys import CHUNK_FRAMES, FPS
from ..episodes.stored import short_hash
from .examining import Examiner, Parts, examine
from .finder import Finder
from .measures import time_part
from .metrics import passes_swap_test, psnr, squared_error, ssim
from .reel import Batch, Reel
from .results import STUDENT
from .samples import Sample
from .subjects import Subject
from .suite import KINDS, SUITE_SEEDS, Suite

_DRIFT, _DRIFT_MATCHES, _DRIFT_ROWS = "drift", 16, 64


def score(suite: Suite, subjects: Mapping[str, Subject], drift_seconds: int, cache: Path) -> Parts:
    finder, batches = fit_finder(suite), suite.batches()
    examiners: list[Examiner[Reel]] = [
        Examiner("pixels", KINDS, set(subjects) - {"swapped"}, partial(_against_the_truth, finder))
    ]
    if finder is not None:
        length = math.ceil(drift_seconds * FPS / _DRIFT_ROWS)
        batches.append(Batch(_DRIFT, short_hash(suite.version, length), (), length, partial(_drifting, suite, length)))
        examiners.append(Examiner("found", [_DRIFT], [STUDENT], partial(_over_time, finder)))
    return examine("evaluate", batches, subjects, examiners, cache)


def fit_finder(suite: Suite) -> Finder | None:
    """None for a game with no telemetry."""
    sightings = [
        (video[-1].copy(), shard.names(index), boxes)
        for shard in suite
        if shard.kind == "all_keys"
        for index, (video, boxes) in enumerate(zip(shard.truth, shard.last_boxes, strict=True))
        if boxes
    ]
    return Finder(sightings) if sightings else None


def _against_the_truth(finder: Finder | None, drawn: Iterable[tuple[Reel, Frames]]) -> Iterator[Sample]:
    for reel, videos in drawn:
        for index, video in enumerate(videos):
            for measure, value in _measure(video, reel, index, finder):
                yield Sample(measure, "", reel.sequence(index), value)


def _measure(video: Frames, reel: Reel, index: int, finder: Finder | None) -> Iterator[tuple[str, float]]:
    # Frame 0 is given, so it earns nothing.
    video, first, truth = video[1:], reel.truth[index, :1], reel.truth[index, 1:]
    passed = passes_swap_test(video, truth, reel.swapped[index, 1:])
    if passed is not None:
        yield "swap_test" if reel.kind == "all_keys" else "attack_swap_test", passed
    if reel.kind != "all_keys":
        return
    decibels = psnr(squared_error(video, truth))
    yield "psnr", decibels
    if floor_error := squared_error(first, truth):
        yield "psnr_over_floor", decibels - psnr(floor_error)
    yield "ssim", ssim(video, truth)
    if finder is None:
        return
    places = [(finder.locate(video[-1], name), finder.locate(truth[-1], name)) for name in reel.names(index)]
    yield "both_found", all(found is not None for found, _ in places)
    for found, real in places:
        if real is not None:
            # A lost fighter counts as a whole screen away, or losing it would improve the score.
            yield "position_error", size_of(video)[0] if found is None else math.dist(found, real)


def _drifting(suite: Suite, length: int) -> Iterator[Reel]:
    """Longer matches from the suite's first starts. They have no truth but the first frame."""
    starts = next(iter(suite)).starts[:_DRIFT_MATCHES]
    first, random = (
        np.stack([start.frame[None] for start in starts]),
        np.random.default_rng([SUITE_SEEDS[suite.name], 0, 0, 3]),
    )
    keys = np.stack([random_match(length * _DRIFT_ROWS, EVERY_MOVE, random) for _ in starts])
    for number, rows in enumerate(np.split(keys, length, axis=1)):
        yield Reel(_DRIFT, range(len(starts)), starts, number * _DRIFT_ROWS, rows, first, first)


def _over_time(finder: Finder, drawn: Iterable[tuple[Reel, Frames]]) -> Iterator[Sample]:
    for reel, videos in drawn:
        for index, video in enumerate(videos):
            for frame in video[CHUNK_FRAMES::CHUNK_FRAMES]:
                found = all(finder.locate(frame, name) is not None for name in reel.names(index))
                yield Sample("found_over_time", time_part((reel.row + _DRIFT_ROWS) / FPS), reel.sequence(index), found)
