"""Real beside generated, with the keys drawn on: the first sequences, with no picking, and the worst."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from io import BytesIO
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from ...episodes.frames import Frames
from ...episodes.video import annotate_all, write_video
from ..stats.measures import MEASURES
from ..stats.samples import Series
from ..subjects.subject import Subject
from ..suites.suite import Segment, Shard, Suite

_WORST_BY = ("psnr", "fidelity/ssim", "control/both_whole", "binding/reader")
_WORST_EACH = 2
_MOST_SEGMENTS = 12
_DIVIDER = ((0, 0), (0, 16), (0, 0))


class Video(NamedTuple):
    caption: str
    mp4: bytes
    poster: bytes
    """Its last frame, as a PNG."""


def write_side_by_side(path: Path, suite: Suite, subject: Subject, traces: int) -> Video:
    segments = (segment for shard in suite.shards if shard.kind == "all_keys" for segment in shard.segments())
    each = (segment.only(index) for segment in segments for index in range(len(segment.seeds)))
    return _write("The short suite", path, islice(each, traces), subject)


def first_videos(shards: Sequence[Shard], subject: Subject, scratch: Path) -> list[Video]:
    """Of each kind. A long session is cut after two minutes."""
    return [_video(f"{shard.kind}/0", shard, 0, subject, scratch) for shard in shards if shard.seeds[0] == 0]


def worst_videos(
    shards: Sequence[Shard], subject: Subject, samples: Mapping[str, Series], scratch: Path
) -> list[Video]:
    places = {
        f"{shard.kind}/{seed}": (shard, index)
        for shard in shards
        for index, seed in enumerate(shard.seeds)
        if shard.length == 1
    }
    videos = []
    for name in filter(samples.__contains__, _WORST_BY):
        ranked = sorted(zip(*reversed(samples[name]), strict=True))
        for value, sequence in islice((pair for pair in ranked if pair[1] in places), _WORST_EACH):
            caption = f"{sequence}. {MEASURES[name].meaning}: {value:.3g}"
            videos.append(_video(caption, *places[sequence], subject, scratch))
    return videos


def _video(caption: str, shard: Shard, index: int, subject: Subject, scratch: Path) -> Video:
    segments = (segment.only(index) for segment in islice(shard.segments(), _MOST_SEGMENTS))
    return _write(caption, scratch / "film.mp4", segments, subject)


def _write(caption: str, path: Path, segments: Iterator[Segment], subject: Subject) -> Video:
    first, last, poster = next(segments), deque[Frames](maxlen=1), BytesIO()

    def frames() -> Iterator[Frames]:
        for frame in _frames(chain([first], segments), subject):
            last.append(frame)
            yield frame

    write_video(path, frames(), 0, first.rate)
    Image.fromarray(last[0]).save(poster, "PNG")
    return Video(caption, path.read_bytes(), poster.getvalue())


def _frames(segments: Iterable[Segment], subject: Subject) -> Iterator[Frames]:
    """Each segment holds one sequence."""
    for segment in segments:
        real = annotate_all(segment.truth[0], "real game", segment.keys[0])
        generated = annotate_all(subject.draw(segment)[0], "generated", segment.keys[0])
        # A later segment begins with the frame that ended the one before.
        for left, right in islice(zip(real, generated, strict=True), int(segment.row > 0), None):
            yield np.hstack([np.pad(left, _DIVIDER, constant_values=255), right])
