"""Which scorer takes which sequences, and the loop that scores subjects' videos a shard at a time.

Each shard's samples go to a file named by all that decides them. So a stopped evaluation carries on, memory holds
one shard, and what two engines have in common is scored once.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch

from ..episodes.errors import WanToFightError
from ..episodes.progress import progress
from ..episodes.stored import remove_partials, short_hash
from ..models.identity import RANDOM_ENCODER
from .config import BLOCKING, CATEGORIES, SCENARIOS, THROWING, JudgeConfig, PerceptualConfig
from .judges.backdrops import Backdrops
from .judges.backends import endpoint, local_model
from .judges.perceptual import Dino, Lpips
from .judges.reader import Reader
from .judges.vision import VisionJudge
from .protocols.answers import read_answers
from .protocols.displays import read_displays
from .protocols.fidelity import neural_fidelity, pixel_fidelity
from .protocols.reading import audit, read_last_frames, read_sequences, read_sessions
from .stats.results import STUDENT
from .stats.samples import Sample, save_part
from .subjects.subject import Subject, weights_hash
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
                if scorer.takes(shard.kind, name) and shard.kind not in subject.skipped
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


Scorers = list[Scorer]
PIXELS = Scorer("pixels", ("all_keys", "attack_keys", *CATEGORIES), None, pixel_fidelity)
_FORKED = ("floor", STUDENT, "codec", "real")
DISPLAYS = Scorer("displays", ("hit", "miss"), _FORKED, read_displays)
ANSWERS = Scorer("answers", ("match",), _FORKED, read_answers)
FROM_PIXELS = (PIXELS, DISPLAYS, ANSWERS)
"""These serve any game."""
_RANKED = ("floor", "teacher", STUDENT, "codec", "real")
_JUDGED = (STUDENT, "real", "swapped")
"""A judge's verdicts on the engine stand beside those on the real game, with the right keys and the wrong ones."""
_MEASURES_VERSION = "1"
"""Raise it when a measure changes its meaning, so that older scores are no longer compared with new ones."""


class ScorerFactory:
    """A scorer that cannot be had is named with the reason. `cache` keeps features and answers across code changes."""

    def __init__(self, device: torch.device, cache: Path) -> None:
        self._device, self._cache = device, cache
        self.unavailable: dict[str, str] = {}
        self.judges = {"measures": _MEASURES_VERSION}
        """The version of each that it has built."""

    def perceptual(self, config: PerceptualConfig) -> Scorers:
        metrics: dict[str, tuple[str | None, Callable[[str], Lpips | Dino]]] = {
            "lpips": (config.lpips, lambda source: Lpips(source, self._device)),
            "dino": (config.dino, lambda source: Dino(source, self._device, self._cache / "features")),
        }
        scorers: Scorers = []
        for name, (source, load) in metrics.items():
            with self._if_available(measure := f"fidelity/{name}"):
                if source is None:
                    raise WanToFightError(f"perceptual.{name} is null. docs/evaluation.md says where its weights are.")
                if source == RANDOM_ENCODER:
                    raise WanToFightError(f"perceptual.{name} names an untrained network, which measures nothing.")
                metric = load(source)
                self.judges[name] = f"{metric.version} {config.frames}"
                score = partial(neural_fidelity, measure, metric.compare, config.frames)
                scorers.append(Scorer(f"{name} {metric.version} {config.frames}", CATEGORIES, _RANKED, score))
        return scorers

    def reading(self, folder: Path) -> Scorers:
        if (reader := Reader.load(folder, self._device)) is None:
            self.unavailable["reader"] = "The game has no telemetry to train the state reader on."
            return []
        if reader.header.least_loss is None:
            self.unavailable["combat"] = "The game's telemetry shows no loss of health."
        backdrops = Backdrops.load(folder)
        version = self.judges["reader"] = short_hash(weights_hash(reader), reader.header, backdrops.version)
        short, sequences = (*CATEGORIES, "knockout", *SCENARIOS), partial(read_sequences, reader, backdrops)
        return [
            Scorer(f"sequences {version}", short, (*_RANKED, *_JUDGED), sequences),
            Scorer(f"extras {version}", (*THROWING, *BLOCKING, "chords", "clock", "timeout"), _RANKED, sequences),
            Scorer(f"last frames {version}", ["all_keys"], None, partial(read_last_frames, reader)),
            Scorer(f"drift {version}", ["drift"], (STUDENT, "codec", "real"), partial(read_sessions, reader)),
            Scorer(f"assaults {version}", ["assault"], (STUDENT, "real"), sequences),
            Scorer(f"sessions {version}", ["long"], ("codec", *_JUDGED), partial(read_sessions, reader)),
            Scorer(f"audit {version}", CATEGORIES, ["real"], partial(audit, reader, backdrops)),
        ]

    def vision(self, config: JudgeConfig, overhead: bool) -> Scorers:
        with self._if_available("binding/vision"):
            if config.model is None:
                raise WanToFightError("No vision-language judge is named. Set judge.model.")
            ask = (
                endpoint(config.endpoint, config.model) if config.endpoint else local_model(config.model, self._device)
            )
            version = short_hash(config.model, config.endpoint)
            judge = VisionJudge(ask, version, self._cache / "answers", config.sequences, overhead)
            self.judges["vision"] = f"{version} {config.sequences}"
            return [Scorer(f"vision {version} {config.sequences}", (*SCENARIOS, "long"), _JUDGED, judge.score)]
        return []

    @contextmanager
    def _if_available(self, name: str) -> Iterator[None]:
        try:
            yield
        except WanToFightError as error:
            self.unavailable[name] = str(error)
