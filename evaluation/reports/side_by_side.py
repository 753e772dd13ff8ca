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
from ...episodes.keys import Keys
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
    """Each segment holds one sequence. A later one begins with the frame that ended the one before."""
    first = next(segments)
    parts = (
        islice(beside(segment.truth[0], subject.draw(segment)[0], segment.keys[0]), int(segment.row > 0), None)
        for segment in chain([first], segments)
    )
    return film(caption, path, chain.from_iterable(parts), first.rate)


def film(caption: str, path: Path, frames: Iterable[Frames], rate: int) -> Video:
    last, poster = deque[Frames](maxlen=1), BytesIO()

    def remembered() -> Iterator[Frames]:
        for frame in frames:
            last.append(frame)
            yield frame

    write_video(path, remembered(), 0, rate)
    Image.fromarray(last[0]).save(poster, "PNG")
    return Video(caption, path.read_bytes(), poster.getvalue())


def beside(real: Iterable[Frames], drawn: Iterable[Frames], keys: Keys) -> Iterator[Frames]:
    """Of two videos of the trace `keys`."""
    for left, right in zip(annotate_all(real, "real game", keys), annotate_all(drawn, "generated", keys), strict=True):
        yield np.hstack([np.pad(left, _DIVIDER, constant_values=255), right])
