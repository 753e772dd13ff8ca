"""Scores a candidate and its rivals on the validation suite, combat included, and times it against the champion."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ..models.bundle import Bundle
from ..models.engine import StreamingEngine
from .config import EvaluationConfig, PromotionConfig
from .examining import examine
from .panel import Examiners
from .promotion import Decision, Scores, decide
from .protocols.sequences import Protocol
from .results import STUDENT
from .samples import read_parts
from .scoring import score
from .speed import measure_speed
from .subjects import REAL, Subject, engine_subject
from .suite import Suite

_SPEED_TURNS = 5


@dataclass(frozen=True)
class Contest:
    suite: Suite
    combat: Protocol
    reading: Examiners
    evaluation: EvaluationConfig
    cache: Path

    def judge(self, candidate: Bundle, rivals: Mapping[int, Bundle], config: PromotionConfig) -> Decision:
        """`rivals` are by version, the champion first."""
        bundles = candidate, *rivals.values()
        if len({(bundle.cast.game, bundle.streamer.codec.size, tuple(bundle.identities)) for bundle in bundles}) > 1:
            return Decision(False, "The champion has another game, size or cast. Use another operations.name.", {})
        ours, *theirs = (self._scores(STUDENT, engine_subject(bundle)) for bundle in bundles)
        speed = self._speed_ratio(*bundles[:2]) if rivals else 1
        return decide(ours, dict(zip(rivals, theirs, strict=True)), self._scores("real", REAL), speed, config)

    def _scores(self, name: str, subject: Subject) -> Scores:
        short = score(self.suite, {name: subject}, self.evaluation.drift_seconds, self.cache)
        combat = examine("combat", self.combat.batches, {name: subject}, self.reading, self.cache)
        return read_parts(short[name] + combat[name])

    def _speed_ratio(self, *pair: Bundle) -> float:
        """They take turns and each keeps its best, since a busy machine only ever slows one down."""
        frames = max(self.evaluation.speed_frames // _SPEED_TURNS, 1)
        turns = [[measure_speed(StreamingEngine(bundle), frames) for bundle in pair] for _ in range(_SPEED_TURNS)]
        ours, theirs = (max(turn["frames_per_second"] for turn in side) for side in zip(*turns, strict=True))
        return float(ours / theirs)
