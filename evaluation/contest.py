"""Scores a candidate and its rivals on the validation suite, combat included, and times it against the champion."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..models.backends.choice import open_backend
from ..models.bundle import Bundle
from ..models.config import BackendName
from ..models.engine import StreamingEngine
from .config import PromotionConfig
from .promotion import Decision, Scores, decide
from .results import STUDENT
from .samples import read_parts
from .scorers import FROM_PIXELS, Scorers
from .scoring import score
from .speed import measure_speed
from .subjects import REAL, Subject, engine_subject
from .suites.suite import Suite

_TIMINGS = 5


def on_one_backend(bundles: Sequence[Bundle], backend: BackendName) -> list[StreamingEngine]:
    """Or a difference between two backends would count as one between the engines."""
    backend = backend if all(bundle.is_small for bundle in bundles) else "torch"
    return [StreamingEngine(bundle, open_backend(bundle, backend)) for bundle in bundles]


@dataclass(frozen=True)
class Contest:
    suite: Suite
    reading: Scorers
    backend: BackendName
    speed_frames: int
    cache: Path

    def judge(self, candidate: Bundle, rivals: Mapping[int, Bundle], config: PromotionConfig) -> Decision:
        """`rivals` are by version, the champion first."""
        bundles = candidate, *rivals.values()
        if len({(bundle.cast.game, bundle.header.size, tuple(bundle.identities)) for bundle in bundles}) > 1:
            return Decision(False, "The champion has another game, size or cast. Use another operations.name.", {})
        engines = on_one_backend(bundles, self.backend)
        ours, *theirs = (self._scores(STUDENT, engine_subject(engine)) for engine in engines)
        speed = self._speed_ratio(*engines[:2]) if rivals else 1
        return decide(ours, dict(zip(rivals, theirs, strict=True)), self._scores("real", REAL), speed, config)

    def _scores(self, name: str, subject: Subject) -> Scores:
        scorers = [*FROM_PIXELS, *self.reading]
        return read_parts(score(name, self.suite.shards, {name: subject}, scorers, self.cache)[name])

    def _speed_ratio(self, *pair: StreamingEngine) -> float:
        """They alternate and each keeps its best, since a busy machine only ever slows one down."""
        frames = max(self.speed_frames // _TIMINGS, 1)
        rates = [[measure_speed(engine, frames)["frames_per_second"] for engine in pair] for _ in range(_TIMINGS)]
        ours, theirs = map(max, zip(*rates, strict=True))
        return float(ours / theirs)
