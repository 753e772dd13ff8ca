"""Whether an engine becomes champion: it is over every floor, has a gain that matters, and breaks no guard."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..models.backends.choice import open_backend
from ..models.bundle import Bundle
from ..models.config import BackendName
from ..models.engine import StreamingEngine
from .benchmarks.speed import measure_speed
from .config import PromotionConfig
from .scoring import FROM_PIXELS, Scorers, score
from .stats.measures import MEASURES
from .stats.results import STUDENT, Figures, differences, figures_of
from .stats.samples import Series, read_parts
from .stats.verdicts import BETTER, failed_controls, verdicts, whole_measures
from .subjects.engines import engine_subject
from .subjects.subject import REAL, Subject
from .suites.suite import Suite

Scores = Mapping[str, Series]


class Decision(NamedTuple):
    promoted: bool
    reason: str
    changes: Figures
    """From the champion."""
    holders: tuple[int, ...] = ()
    """The rivals that are still the best on some guard, and so must be met again."""


def decide(
    candidate: Scores, rivals: Mapping[int, Scores], real: Scores, speed_ratio: float, config: PromotionConfig
) -> Decision:
    """`rivals` are by version: the champion first, and then earlier ones. `real` is the real game's scores."""
    ours, truth, theirs = figures_of(candidate), figures_of(real), {one: figures_of(rivals[one]) for one in rivals}
    failed, faults = failed_controls({"real": truth}), list(_under_floors(ours, truth, config))
    notes = [
        f"{name} was not judged, since its judge fails on the real game" for name in config.guards if name in failed
    ]
    if not rivals:
        return Decision(not faults, "; ".join(faults or ["There was no champion", *notes]) + ".", {})
    champion = next(iter(rivals))
    changes = whole_measures(differences(candidate, rivals[champion]))
    if not (judged := [name for name in config.gains if name in changes and name not in failed]):
        names = " or ".join(config.gains)
        return Decision(False, f"This game cannot be scored on {names}. Set promotion.gain to another.", changes)
    said, texts = verdicts(changes, failed, len(judged)), {name: changes[name].text(signed=True) for name in judged}
    gains = [
        f"{name} changed by {texts[name]}"
        for name in judged
        if said[name] == BETTER
        and abs(changes[name].value) >= config.least_gain * _scale(name, theirs[champion][name].value)
    ]
    if not gains:
        faults.append(f"no clear gain that matters in {', '.join(f'{name} {text}' for name, text in texts.items())}")
    held, holders = [], set()
    for name, tolerance in config.guards.items():
        sign = MEASURES[name].better
        scored = {version: sign * figures[name].value for version, figures in theirs.items() if name in figures}
        if not scored or name not in ours or name in failed:
            continue
        best = max(scored, key=scored.__getitem__)
        held.append(name)
        if (loss := scored[best] - sign * ours[name].value) > 0:
            holders.add(best)
        if loss > tolerance + 1e-9:
            faults.append(f"{name} is {loss:.3f} worse than version {best}'s, beyond its tolerance of {tolerance:g}")
    if speed_ratio < 1 - config.slowdown:
        faults.append(f"it has {speed_ratio:.0%} of the champion's speed, under {1 - config.slowdown:.0%}")
    reason = "; ".join(faults or [*gains, f"{', '.join([*held, 'speed'])} held", *notes])
    return Decision(not faults, f"{reason}.", changes, tuple(sorted(holders)))


def _scale(name: str, champion: float) -> float:
    return 1 if MEASURES[name].statistic == "share" else abs(champion)


def _under_floors(ours: Figures, real: Figures, config: PromotionConfig) -> Iterator[str]:
    """A floor that the real game misses is the judge's fault, and does not count."""
    for name, floor in config.floors.items():
        sign = MEASURES[name].better
        if name in ours and not (name in real and sign * real[name].value < sign * floor):
            figure = ours[name]
            if all(
                sign * value < sign * floor for value in (figure.value, figure.low, figure.high) if value is not None
            ):
                yield f"{name} is {figure.text()}, which misses its floor of {floor:g}"


_TIMINGS = 5


def on_one_backend(bundles: Sequence[Bundle], backend: BackendName) -> list[StreamingEngine]:
    """Or a difference between two backends would count as one between the engines."""
    backend = backend if all(bundle.is_small for bundle in bundles) else "torch"
    return [StreamingEngine(bundle, open_backend(bundle, backend)) for bundle in bundles]


@dataclass(frozen=True)
class Contest:
    """Scores a candidate and its rivals on the validation suite, and times it against the champion."""

    suite: Suite
    reading: Scorers
    backend: BackendName
    speed_frames: int
    cache: Path
    searched: Callable[[Bundle], Scores]

    def judge(self, candidate: Bundle, rivals: Mapping[int, Bundle], config: PromotionConfig) -> Decision:
        """`rivals` are by version, the champion first."""
        bundles = candidate, *rivals.values()
        if len({(bundle.cast.game, bundle.header.size, tuple(bundle.identities)) for bundle in bundles}) > 1:
            return Decision(False, "The champion has another game, size or cast. Use another operations.name.", {})
        engines = on_one_backend(bundles, self.backend)
        ours, *theirs = (
            {**self._scores(STUDENT, engine_subject(engine)), **(self.searched(engine.bundle) if rivals else {})}
            for engine in engines
        )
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
