"""Scores subjects' videos, a shard at a time.

Each shard's samples go to a file named by all that decides them. So a stopped evaluation carries on, memory holds
one shard, and what two engines have in common is scored once.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..episodes.progress import progress
from ..episodes.stored import remove_partials, short_hash
from .samples import Sample, save_part
from .subjects import Subject
from .suites.suite import Shard, Videos

Parts = dict[str, list[Path]]
"""Each subject's files of samples."""


@dataclass(frozen=True)
class Scorer:
    version: str
    """Names the scorer, with any settings and weights that its samples depend on."""
    kinds: Collection[str]
    subjects: Collection[str] | None
    """None is all but `swapped`."""
    score: Callable[[Videos], Iterable[Sample]]

    def takes(self, kind: str, subject: str) -> bool:
        return kind in self.kinds and (subject != "swapped" if self.subjects is None else subject in self.subjects)


def score(
    label: str, shards: Sequence[Shard], subjects: Mapping[str, Subject], scorers: Sequence[Scorer], cache: Path
) -> Parts:
    """`cache` must be a folder for this version of the code alone."""
    remove_partials(cache)
    parts: Parts = defaultdict(list)
    jobs = []
    for shard in shards:
        for name, subject in subjects.items():
            files = {
                cache / f"{short_hash(shard.version, subject.version, scorer.version)}.parquet": scorer
                for scorer in scorers
                if scorer.takes(shard.kind, name)
            }
            parts[name] += files
            jobs += [(shard, subject, files)] if files else []
    waiting = [job for job in jobs if not all(file.exists() for file in job[2])]
    with progress(label, len(jobs), len(jobs) - len(waiting), "shard") as bar:
        for shard, subject, files in waiting:
            # A shard of one segment is drawn once for all its scorers. A longer one does not fit in memory.
            kept = list(_videos(shard, subject)) if shard.length == 1 else None
            for file, scorer in files.items():
                if not file.exists():
                    save_part(file, scorer.score(kept or _videos(shard, subject)))
            bar.update()
    return parts


def _videos(shard: Shard, subject: Subject) -> Videos:
    return ((segment, subject.draw(segment)) for segment in shard.segments())
