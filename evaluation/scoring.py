"""Scores subjects on a suite. docs/evaluation.md defines each measure."""

import math
from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean, median

from ..episodes.frames import Frames, size_of
from ..episodes.progress import progress
from .finder import Finder
from .metrics import passes_swap_test, psnr, squared_error, ssim
from .report import Scores
from .subjects import Subject
from .suite import Shard, Suite


def score(suite: Suite, subjects: dict[str, Subject]) -> Scores:
    finder = fit_finder(suite)
    values: dict[str, dict[str, list[float]]] = {name: defaultdict(list) for name in subjects}
    with progress("evaluate", len(suite) * len(subjects), unit="batch") as bar:
        for shard in suite:
            for name, subject in subjects.items():
                for index, video in enumerate(subject(shard)):
                    for measure, value in _measure(video, shard, index, finder):
                        values[name][measure].append(value)
                bar.update()
    return {
        name: {measure: (median if measure == "position_error" else fmean)(own) for measure, own in measures.items()}
        for name, measures in values.items()
    }


def fit_finder(suite: Suite) -> Finder | None:
    """None for a game with no telemetry."""
    sightings = [
        (video[-1].copy(), [player.name for player in start.players], boxes)
        for shard in suite
        if shard.kind == "all_keys"
        for video, start, boxes in zip(shard.truth, shard.starts, shard.last_boxes, strict=True)
        if boxes
    ]
    return Finder(sightings) if sightings else None


def _measure(video: Frames, shard: Shard, index: int, finder: Finder | None) -> Iterator[tuple[str, float]]:
    # Frame 0 is given, so it earns nothing.
    video, first, truth = video[1:], shard.truth[index, :1], shard.truth[index, 1:]
    passed = passes_swap_test(video, truth, shard.swapped[index, 1:])
    if passed is not None:
        yield "swap_test" if shard.kind == "all_keys" else "attack_swap_test", passed
    if shard.kind != "all_keys":
        return
    decibels = psnr(squared_error(video, truth))
    yield "psnr", decibels
    if floor_error := squared_error(first, truth):
        yield "psnr_over_floor", decibels - psnr(floor_error)
    yield "ssim", ssim(video, truth)
    if finder is None:
        return
    names = [player.name for player in shard.starts[index].players]
    places = [(finder.locate(video[-1], name), finder.locate(truth[-1], name)) for name in names]
    yield "both_found", all(found is not None for found, _ in places)
    for found, real in places:
        if real is not None:
            # A lost fighter counts as a whole screen away, or losing it would improve the score.
            yield "position_error", size_of(video)[0] if found is None else math.dist(found, real)
