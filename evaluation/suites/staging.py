"""Renders a suite in the real game. A sequence is tried again until telemetry confirms that it is of its kind."""

import math
from collections.abc import Iterable, Mapping
from itertools import chain, islice, repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ...episodes.cast import Cast
from ...episodes.forbidden import KeyFilter
from ...episodes.frames import Frames
from ...episodes.game import Game, Start
from ...episodes.keys import FPS, ROW, Keys, cancel_opposites
from ...episodes.progress import progress
from ...episodes.stored import remove
from ..config import THROWING, ProtocolKind, SequenceKind, SuiteConfig, SuiteName
from .scenes import PERIOD_ROWS, SCENES, Scene, random_keys
from .suite import BINDING_PERIODS, INDEX_FILE, Segment, ShardHeader, SuiteIndex, shard_name
from .tracks import Cue, Track

_SHARD_SEQUENCES, _SHARD_PIXELS = 25, 20_000_000
# Collection's seeds have three numbers and these have four, so the two never meet.
_SUITE_SEEDS = {"validation": 1, "test": 2}
_TRACES_A_SESSION, _MOST_SHORT_SESSIONS = 8, 16


class Quota(NamedTuple):
    sequences: int
    scene: Scene
    segments: int = 1
    """At 30 frames a second. A slower game fills the same time with fewer."""


Quotas = dict[SequenceKind, Quota]


def session_quota(kind: SequenceKind, sequences: int, seconds: int) -> Quotas:
    return {kind: Quota(sequences, SCENES[kind], math.ceil(seconds * FPS / PERIOD_ROWS))}


def protocol_quotas(counts: Mapping[ProtocolKind, int]) -> Quotas:
    return {kind: Quota(count, SCENES[kind]) for kind, count in counts.items()}


def short_quotas(config: SuiteConfig, drift_seconds: int) -> Quotas:
    """Its keys come from a script and not from the policy, so it stays the same whatever the data."""
    kinds: tuple[SequenceKind, ...] = ("all_keys", "attack_keys")
    sessions = min(math.ceil(config.traces / _TRACES_A_SESSION), _MOST_SHORT_SESSIONS)
    traces = {kind: Quota(config.traces, random_keys(kind, config.frames - 1)) for kind in kinds}
    return traces | session_quota("drift", sessions, drift_seconds)


class _Render(NamedTuple):
    keys: Keys
    frames: Frames
    track: Track
    end: bytes


class _Take(NamedTuple):
    start: Start
    real: _Render
    swapped: _Render
    cue: Cue | None


def render_suite(game: Game, suite: SuiteName, quotas: Quotas, folder: Path) -> None:
    remove(folder)
    quotas = {
        kind: one._replace(segments=math.ceil(one.segments * game.info.rate / FPS)) for kind, one in quotas.items()
    }
    shards: list[ShardHeader] = []
    unstaged: dict[SequenceKind, str] = {}
    with progress("ground truth", sum(quota.sequences for quota in quotas.values()), unit="sequence") as bar:
        for kind, (count, scene, segments) in quotas.items():
            if count and (obstacle := _obstacle(game, kind, scene)):
                unstaged[kind] = f"{game.info.name} cannot stage it: {obstacle}."
                continue
            batch = min(max(_SHARD_PIXELS // (scene.rows * math.prod(game.size)), 1), _SHARD_SEQUENCES)
            for first in range(0, count, batch):
                numbers = range(first, min(first + batch, count))
                shard = _render_shard(game, suite, kind, quotas[kind], numbers, folder)
                staged = len(shard.seeds) if len(shard.cues) >= min(segments, BINDING_PERIODS) else 0
                shards += [shard] if staged else []
                bar.update(staged)
                if staged < len(numbers):
                    unstaged[kind] = (
                        f"{game.info.name} staged {first + staged} of {count}: "
                        f"{scene.tries} tries did not give {scene.wanted}."
                    )
                    break
                if len(shard.cues) < segments:
                    unstaged[kind] = f"Some sessions of {game.info.name} end early."
    SuiteIndex(shards=tuple(shards), unstaged=unstaged, overhead=game.overhead).write(folder / INDEX_FILE)


def _obstacle(game: Game, kind: SequenceKind, scene: Scene) -> str | None:
    game.reset()
    fighters = game.telemetry.players
    if not fighters:
        return "it has no telemetry to confirm it" if scene.needs_telemetry else None
    if kind in ("knockout", "assault") and fighters[0].health is None:
        return "its telemetry has no health"
    if kind in THROWING and not game.throws:
        return "it has no projectile"
    if kind == "clock" and game.telemetry.clock is None:
        return "its telemetry has no clock"
    return "it is seen from above and has no jump" if kind == "jump_over" and game.overhead else None


def _render_shard(
    game: Game, suite: SuiteName, kind: SequenceKind, quota: Quota, numbers: range, folder: Path
) -> ShardHeader:
    """It stops before the first sequence that cannot be staged, or the first segment that one of them cannot."""
    (_, scene, segments), folder = quota, folder / shard_name(kind, numbers[0])
    stream, family = scene.stream
    randoms = [np.random.default_rng([_SUITE_SEEDS[suite], stream, number, family]) for number in numbers]
    takes: list[_Take] = []
    for number, random in zip(numbers, randoms, strict=True):
        if (take := _stage(game, scene, number, random, None)) is None:
            break
        takes.append(take)
    seeds, starts, cues = tuple(numbers[: len(takes)]), [take.start for take in takes], list[tuple[Cue | None, ...]]()
    if takes:
        Cast(game.info, game.portraits, starts).save(folder)
    while takes and len(takes) == len(seeds):
        cues.append(tuple(take.cue for take in takes))
        Segment(
            kind,
            seeds,
            starts,
            scene.rows * (len(cues) - 1),
            np.stack([take.real.keys for take in takes]),
            np.stack([take.real.frames for take in takes]),
            np.stack([take.swapped.frames for take in takes]),
            Track.stack([take.real.track for take in takes]),
            cues[-1],
        ).save(folder, len(cues) - 1)
        if len(cues) == segments:
            break
        following = (_stage(game, scene, *going) for going in zip(seeds, randoms, takes, strict=False))
        takes = [take for take in following if take is not None]
    return ShardHeader(kind=kind, seeds=seeds, cues=tuple(cues))


def _stage(game: Game, scene: Scene, number: int, random: Generator, before: _Take | None) -> _Take | None:
    """A sequence's first segment, or the one after `before`."""
    for _ in range(scene.tries):
        if before is None:
            game.reset(int(random.integers(2**62)))
            for row in map(KeyFilter(game.forbidden), scene.lead_in(game, random)):
                game.step(row)
        start = game.reset(state=game.save_state() if before is None else before.real.end)
        script = scene.script(game, random, number)
        rows = islice(chain(script.rows, repeat(np.zeros(ROW, dtype=bool))), scene.rows)
        real = _render(game, start, map(KeyFilter(game.forbidden), map(cancel_opposites, rows)))
        blind, cue = not real.track.whole.any(), script.cue
        if blind or (scene.confirms(real.track) and (cue is None or cue.obeyed_in(real.track))):
            origin = game.reset(state=start.state if before is None else before.swapped.end)
            swapped = _render(game, origin, real.keys[:, ::-1])
            if blind or cue is None or cue.mirrored.obeyed_in(swapped.track):
                return _Take(start, real, swapped, cue)
    return None


def _render(game: Game, start: Start, rows: Iterable[Keys]) -> _Render:
    """The game must be at `start`."""
    keys, frames, states = [], [start.frame], [game.telemetry]
    for row in rows:
        keys.append(row)
        frames.append(game.step(row))
        states.append(game.telemetry)
    return _Render(np.stack(keys), np.stack(frames), Track.of(states, game.size), game.save_state())
