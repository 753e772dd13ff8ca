"""Real beside generated, for a suite's first traces, with no picking."""

from pathlib import Path

import numpy as np

from ..episodes.video import annotate_all, write_video
from .subjects import Subject
from .suite import Suite


def write_side_by_side(path: Path, suite: Suite, subject: Subject, traces: int) -> None:
    shard = next(iter(suite))
    pairs = list(zip(shard.truth, subject(shard), shard.keys, strict=True))[:traces]
    frames = (
        np.hstack(both)
        for truth, video, keys in pairs
        for both in zip(annotate_all(truth, "real game", keys), annotate_all(video, "generated", keys), strict=True)
    )
    write_video(path, frames, len(pairs) * shard.truth.shape[1])
