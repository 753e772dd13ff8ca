"""The stage `evaluate`: hands a workspace's suites and judges to `evaluation`, and writes what comes back."""

import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ...episodes.errors import WanToFightError
from ...episodes.stored import tree_hash
from ...evaluation.benchmarks.speed import measure_speed
from ...evaluation.reports.page import write_page
from ...evaluation.reports.side_by_side import first_videos, worst_videos, write_side_by_side
from ...evaluation.scoring import DISPLAYS, FROM_PIXELS, PIXELS, Parts, ScorerFactory, Scorers, score
from ...evaluation.stats.results import (
    PAGE_FILE,
    RESULTS_FILE,
    SAMPLES_FILE,
    STUDENT,
    Provenance,
    Report,
    Results,
    figures_of,
    gains_of,
)
from ...evaluation.stats.samples import join_parts, read_samples
from ...evaluation.subjects.engines import codec_subject, engine_subjects
from ...evaluation.subjects.subject import FLOOR, REAL, SWAPPED, Subject
from ...evaluation.subjects.videos import ExportedSuite
from ...evaluation.suites.suite import Shard, Suite, suite_version
from ...models.backends.choice import open_backend
from ...models.engine import StreamingEngine
from ...models.weights import best_device
from ..workspace import paths
from ..workspace.naming import SCORING_SECTIONS
from ..workspace.params import Params
from .candidate import Candidate
from .context import Context


@dataclass(frozen=True)
class Outsider:
    """A model that is not one of our engines, or its videos."""

    name: str
    subject: Subject
    parameters: dict[str, Any]
    suite: ExportedSuite | None = None
    """The one that its videos were drawn for."""


def open_suites(root: Path, params: Params, full: bool) -> tuple[str, list[Suite]]:
    """With their name. The short suite is the first."""
    folders = (paths.SUITE, paths.PROTOCOLS, paths.SESSIONS) if full else (paths.SUITE,)
    name = f"{Path(params.game.name).stem}-{params.suite.name}-{'full' if full else 'short'}"
    return name, [Suite(root / folder) for folder in folders]


class Scorecard:
    """On the short suite, and if it is `full` by the state reader, on the paper's protocols and long sessions too."""

    def __init__(self, root: Path, params: Params, candidate: Candidate | Outsider, full: bool = False) -> None:
        self._root, self._params, self._name = root, params, candidate.name
        self._suite_name, self._suites = open_suites(root, params, full)
        self._factory = factory = ScorerFactory(best_device(), root / paths.WORK)
        self._parameters = candidate.parameters | {
            name: value for name, value in params.flat().items() if name.split(".")[0] in SCORING_SECTIONS
        }
        self._speed, self._dataset = dict[str, float](), str(candidate.parameters.get("dataset_version", "unknown"))
        own = self._take_engine(candidate) if isinstance(candidate, Candidate) else self._take_outsider(candidate)
        self._subjects = {"floor": FLOOR, **own, "real": REAL, "swapped": SWAPPED}
        self._parts: Parts = defaultdict(list)
        self.seconds: dict[str, float] = {}

        reading = factory.reading(root / paths.READER) if full else []
        self._score("short_suite", self._suites[0].shards, [*FROM_PIXELS, *reading])
        if full:
            sequences, sessions = self._suites[1:]
            self._score("sequences", sequences.shards, [PIXELS, *factory.perceptual(params.perceptual), *reading])
            self._score("sessions", sessions.shards, reading)
            judged = [shard for shard in sequences.shards + sessions.shards if shard.seeds[0] < params.judge.sequences]
            self._score("vision", judged, factory.vision(params.judge, sequences.overhead))
        factory.unavailable |= {kind: why for suite in self._suites for kind, why in suite.unstaged.items()}

    def _take_engine(self, candidate: Candidate) -> dict[str, Subject]:
        bundle, teacher, unavailable = candidate.bundle, candidate.teacher, self._factory.unavailable
        engine = StreamingEngine(bundle, open_backend(bundle, self._params.engine.backend))
        unavailable |= {"teacher": teacher} if isinstance(teacher, str) else {}
        try:
            codec = codec_subject(bundle)
        except WanToFightError as error:
            codec, unavailable["codec"] = None, str(error)
        self._speed = measure_speed(engine, self._params.evaluation.speed_frames)
        self._parameters["engine.backend"], self._dataset = engine.backend, bundle.header.dataset_version
        return engine_subjects(engine, None if isinstance(teacher, str) else teacher, codec)

    def _take_outsider(self, outsider: Outsider) -> dict[str, Subject]:
        if (theirs := outsider.suite) and theirs.version != (version := suite_version(self._suites)):
            raise WanToFightError(
                f"These videos are of the suite {theirs.name} {theirs.version}, and this is {self._suite_name} "
                f"{version}. Score them with the workspace, --short and --set that they were exported with."
            )
        self._factory.unavailable |= outsider.subject.skipped
        return {STUDENT: outsider.subject}

    def _score(self, label: str, shards: list[Shard], scorers: Scorers) -> None:
        began, cache = time.monotonic(), self._root / paths.SCORED / tree_hash(self._root / paths.CODE / "evaluate")
        for subject, files in score(label, shards, self._subjects, scorers, cache).items():
            self._parts[subject] += files
        self.seconds[label] = time.monotonic() - began

    def save(self, folder: Path) -> Results:
        join_parts(folder / SAMPLES_FILE, self._parts)
        samples, student, short = read_samples(folder / SAMPLES_FILE), self._subjects[STUDENT], self._suites[0]
        results = Results(
            provenance=self._provenance(),
            parameters=self._parameters,
            figures={subject: figures_of(series) for subject, series in samples.items()},
            gains=gains_of(samples),
            speed=self._speed,
            unavailable=self._factory.unavailable,
            judges=self._factory.judges,
        )
        video = write_side_by_side(folder / paths.VIDEO.name, short, student, self._params.evaluation.video_traces)
        staged = [shard for suite in self._suites[1:] for shard in suite.shards]
        blows = [shard for shard in short.shards if shard.kind in DISPLAYS.kinds]
        with TemporaryDirectory() as scratch:
            firsts = [video, *first_videos(blows + staged, student, Path(scratch))]
            worst = worst_videos(short.shards + staged, student, samples[STUDENT], Path(scratch))
        write_page(folder / PAGE_FILE, self._name, results, firsts, worst)
        results.write(folder / RESULTS_FILE)
        return results

    def _provenance(self) -> Provenance:
        return Provenance(
            game=Path(self._params.game.name).stem,
            profile=str(self._parameters.get("profile", "unknown")),
            dataset_version=self._dataset,
            suite=self._suite_name,
            suite_version=suite_version(self._suites),
            code_version=tree_hash(self._root / paths.CODE),
        )


def evaluate(context: Context) -> None:
    root = context.root
    candidate = Candidate.of(root, context.params.evaluation.teacher_steps)
    results = Scorecard(root, context.params, candidate).save(root / paths.REPORT)
    Report.of(results).write(root / paths.SCORES)
    for (name, step), value in results.points().items():
        context.log(step, {name: value})
