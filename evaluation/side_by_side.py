"""Real beside generated, with the keys drawn on: the first sequences, with no picking, and the worst."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..episodes.frames import Frames
from ..episodes.video import annotate_all, write_video
from .measures import MEASURES
from .reel import Batch, Reel
from .samples import Series
from .subjects import Subject
from .suite import Suite

_WORST_BY = ("psnr", "fidelity/ssim", "control/both_whole", "binding/reader")
_WORST_EACH = 2
_LONGEST_REELS = 12
_DIVIDER = ((0, 0), (0, 16), (0, 0))


class Film(NamedTuple):
    caption: str
    mp4: bytes


def write_side_by_side(path: Path, suite: Suite, subject: Subject, traces: int) -> None:
    each = (shard.only(index) for shard in suite if shard.kind == "all_keys" for index in range(len(shard.seeds)))
    write_video(path, _frames(islice(each, traces), subject), 0)


def first_films(batches: Sequence[Batch[Reel]], subject: Subject, scratch: Path) -> list[Film]:
    """Of each kind. A long session is cut after two minutes."""
    return [Film(f"{own.kind}/0", _film(own, 0, subject, scratch)) for own in batches if own.seeds[0] == 0]


def worst_films(
    batches: Sequence[Batch[Reel]], subject: Subject, samples: Mapping[str, Series], scratch: Path
) -> list[Film]:
    places = {
        f"{batch.kind}/{seed}": (batch, index)
        for batch in batches
        for index, seed in enumerate(batch.seeds)
        if batch.length == 1
    }
    films = []
    for name in filter(samples.__contains__, _WORST_BY):
        ranked = sorted(zip(*reversed(samples[name]), strict=True))
        for value, sequence in islice((pair for pair in ranked if pair[1] in places), _WORST_EACH):
            caption = f"{sequence}. {MEASURES[name].meaning}: {value:.3g}"
            films.append(Film(caption, _film(*places[sequence], subject, scratch)))
    return films


def _film(batch: Batch[Reel], index: int, subject: Subject, scratch: Path) -> bytes:
    reels = (reel.only(index) for reel in islice(batch.reels(), _LONGEST_REELS))
    write_video(scratch / "film.mp4", _frames(reels, subject), 0)
    return (scratch / "film.mp4").read_bytes()


def _frames(reels: Iterable[Reel], subject: Subject) -> Iterator[Frames]:
    """Each reel holds one sequence."""
    for reel in reels:
        real = annotate_all(reel.truth[0], "real game", reel.keys[0])
        generated = annotate_all(subject.draw(reel)[0], "generated", reel.keys[0])
        # A later stretch begins with the frame that ended the one before.
        for left, right in islice(zip(real, generated, strict=True), int(reel.row > 0), None):
            yield np.hstack([np.pad(left, _DIVIDER, constant_values=255), right])
