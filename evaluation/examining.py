"""Shows subjects' videos to examiners, a batch of sequences at a time.

Each batch's samples go to a file named by all that decides them. So a stopped evaluation carries on, memory holds
one batch, and what two engines have in common is scored once.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from ..episodes.frames import Frames
from ..episodes.progress import progress
from ..episodes.stored import remove_partials, short_hash
from .reel import Batch, Reel
from .samples import Sample, save_part
from .subjects import Subject

R = TypeVar("R", bound=Reel)
Parts = dict[str, list[Path]]
"""Each subject's files of samples."""


@dataclass(frozen=True)
class Examiner(Generic[R]):
    version: str
    """Names the examiner, with any settings and weights that its samples depend on."""
    kinds: Collection[str]
    subjects: Collection[str]
    examine: Callable[[Iterable[tuple[R, Frames]]], Iterable[Sample]]
    """Given a batch's reels in order, each with the subject's videos."""


def examine(
    label: str,
    batches: Sequence[Batch[R]],
    subjects: Mapping[str, Subject],
    examiners: Sequence[Examiner[R]],
    cache: Path,
) -> Parts:
    """`cache` must be a folder for this version of the code alone."""
    remove_partials(cache)
    parts: Parts = defaultdict(list)
    jobs = []
    for batch in batches:
        for name, subject in subjects.items():
            files = {
                cache / f"{short_hash(batch.version, subject.version, examiner.version)}.parquet": examiner
                for examiner in examiners
                if batch.kind in examiner.kinds and name in examiner.subjects
            }
            parts[name] += files
            jobs += [(batch, subject, files)] if files else []
    waiting = [job for job in jobs if not all(file.exists() for file in job[2])]
    with progress(label, len(jobs), len(jobs) - len(waiting), "batch") as bar:
        for batch, subject, files in waiting:
            # A batch of one reel is drawn once for all its examiners. A longer one does not fit in memory.
            kept = list(_drawn(batch, subject)) if batch.length == 1 else None
            for file, examiner in files.items():
                if not file.exists():
                    save_part(file, examiner.examine(kept or _drawn(batch, subject)))
            bar.update()
    return parts


def _drawn(batch: Batch[R], subject: Subject) -> Iterator[tuple[R, Frames]]:
    return ((reel, subject.draw(reel)) for reel in batch.reels())
