"""Whether an engine replaces the champion: a clear paired gain on the validation suite, and no guard broken."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ..models.bundle import Bundle
from ..models.engine import StreamingEngine
from .config import EvaluationConfig, PromotionConfig
from .measures import MEASURES
from .results import STUDENT, Figures, differences, verdict
from .samples import Series, read_parts
from .scoring import score
from .speed import measure_speed
from .subjects import engine_subject
from .suite import Suite

_SPEED_TURNS = 5


class Decision(NamedTuple):
    promoted: bool
    reason: str
    changes: Figures


def decide(
    candidate: Mapping[str, Series], champion: Mapping[str, Series], speed_ratio: float, config: PromotionConfig
) -> Decision:
    changes = {name: own for name, own in differences(candidate, champion).items() if name in MEASURES}
    if config.gain not in changes:
        return Decision(False, f"This game cannot be scored on {config.gain}. Set promotion.gain to another.", changes)
    gain = f"{config.gain} changed by {changes[config.gain].text(signed=True)}"
    faults = [] if verdict(config.gain, changes[config.gain]) == "better" else [f"{gain}, which is no clear gain"]
    guards = {name: tolerance for name, tolerance in config.guards.items() if name in changes}
    for name, tolerance in guards.items():
        if (loss := -MEASURES[name].better * changes[name].value) > tolerance:
            faults.append(f"{name} got worse by {loss:.3f}, beyond its tolerance of {tolerance:g}")
    if speed_ratio < 1 - config.slowdown:
        faults.append(f"it has {speed_ratio:.0%} of the champion's speed, under {1 - config.slowdown:.0%}")
    return Decision(not faults, "; ".join(faults or [gain, f"{', '.join([*guards, 'speed'])} held"]) + ".", changes)


def contest(
    candidate: Bundle,
    champion: Bundle,
    suite: Suite,
    evaluation: EvaluationConfig,
    config: PromotionConfig,
    cache: Path,
) -> Decision:
    bundles = candidate, champion
    if len({(own.cast.game, own.streamer.codec.size, tuple(own.identities)) for own in bundles}) > 1:
        return Decision(False, "The champion has another game, size or cast. Use another operations.name.", {})
    parts = (score(suite, {STUDENT: engine_subject(own)}, evaluation.drift_seconds, cache)[STUDENT] for own in bundles)
    ours, theirs = map(read_parts, parts)
    # They take turns and each keeps its best, since a busy machine only ever slows one down.
    frames = max(evaluation.speed_frames // _SPEED_TURNS, 1)
    turns = [[measure_speed(StreamingEngine(own), frames) for own in bundles] for _ in range(_SPEED_TURNS)]
    speed, their_speed = (max(turn["frames_per_second"] for turn in own) for own in zip(*turns, strict=True))
    return decide(ours, theirs, speed / their_speed, config)
