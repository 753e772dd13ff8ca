"""Scores one engine on a workspace's ground truth, and writes its results, samples, report and video."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

from ...episodes.stored import short_hash, tree_hash
from ...evaluation.examining import examine
from ...evaluation.page import write_page
from ...evaluation.panel import Panel
from ...evaluation.protocols.sequences import Protocol
from ...evaluation.reel import Batch, Reel
from ...evaluation.results import (
    PAGE_FILE,
    RESULTS_FILE,
    SAMPLES_FILE,
    STUDENT,
    Provenance,
    Results,
    figures_of,
    gains_of,
)
from ...evaluation.samples import join_parts, read_samples
from ...evaluation.scoring import score
from ...evaluation.side_by_side import Film, first_films, worst_films, write_side_by_side
from ...evaluation.speed import measure_speed
from ...evaluation.subjects import subjects
from ...evaluation.suite import Suite
from ...models.engine import StreamingEngine
from ...models.weights import best_device
from ..workspace import paths
from ..workspace.naming import SCORING_SECTIONS
from ..workspace.params import Params
from .candidate import Candidate


class Scorecard:
    """Begins with the short suite, to which `add_protocols` adds the full evaluation."""

    def __init__(self, root: Path, params: Params, candidate: Candidate) -> None:
        self._root, self._params, self._candidate = root, params, candidate
        teacher, config = candidate.teacher, params.evaluation
        self._subjects = subjects(candidate.bundle, None if isinstance(teacher, str) else teacher)
        self._unavailable = {"teacher": teacher} if isinstance(teacher, str) else {}
        self._cache = root / paths.SCORED / tree_hash(root / paths.CODE / "evaluate")
        self._suite, self._protocols = Suite(root / paths.SUITE), list[Protocol]()
        self._speed = measure_speed(StreamingEngine(candidate.bundle), config.speed_frames)
        self._parts = score(self._suite, self._subjects, config.drift_seconds, self._cache)

    def add_protocols(self) -> dict[str, float]:
        """Gives the seconds that each of its three parts took."""
        params, panel = self._params, Panel(best_device(), self._root / paths.WORK)
        sequences, sessions = self._protocols = [
            Protocol(self._root / own) for own in (paths.PROTOCOLS, paths.SESSIONS)
        ]
        reading = panel.reading(self._root / paths.READER)
        judged = [batch for batch in sequences.batches + sessions.batches if batch.seeds[0] < params.judge.sequences]
        rounds = {
            "sequences": (sequences.batches, panel.fidelity(params.perceptual) + reading),
            "sessions": (sessions.batches, reading),
            "vision": (judged, panel.vision(params.judge, sequences.overhead)),
        }
        self._unavailable |= panel.unavailable
        self._unavailable |= {kind: why for own in self._protocols for kind, why in own.unstaged.items()}
        seconds = {}
        for name, (batches, examiners) in rounds.items():
            began = time.monotonic()
            for subject, files in examine(name, batches, self._subjects, examiners, self._cache).items():
                self._parts[subject] += files
            seconds[name] = time.monotonic() - began
        return seconds

    def save(self, folder: Path) -> Results:
        join_parts(folder / SAMPLES_FILE, self._parts)
        samples, student = read_samples(folder / SAMPLES_FILE), self._subjects[STUDENT]
        scoring = {name: value for name, value in self._params.flat().items() if name.split(".")[0] in SCORING_SECTIONS}
        results = Results(
            provenance=self._provenance(),
            parameters=self._candidate.parameters | scoring,
            figures={subject: figures_of(own) for subject, own in samples.items()},
            gains=gains_of(samples),
            speed=self._speed,
            unavailable=self._unavailable,
        )
        video = folder / paths.VIDEO.name
        write_side_by_side(video, self._suite, student, self._params.evaluation.video_traces)
        staged: list[Batch[Reel]] = [batch for protocol in self._protocols for batch in protocol.batches]
        with TemporaryDirectory() as scratch:
            firsts = [Film("The short suite", video.read_bytes()), *first_films(staged, student, Path(scratch))]
            worst = worst_films(self._suite.batches() + staged, student, samples[STUDENT], Path(scratch))
        write_page(folder / PAGE_FILE, self._candidate.name, results, firsts, worst)
        results.write(folder / RESULTS_FILE)
        return results

    def _provenance(self) -> Provenance:
        return Provenance(
            game=Path(self._params.game.name).stem,
            profile=self._candidate.parameters.get("profile", "unknown"),
            dataset_version=self._candidate.bundle.dataset_version,
            suite_version=short_hash(self._suite.version, [protocol.version for protocol in self._protocols]),
            code_version=tree_hash(self._root / paths.CODE),
        )
