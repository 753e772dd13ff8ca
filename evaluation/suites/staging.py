"""Renders a suite in the real game. A sequence is tried again until telemetry confirms that it is of its kind."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice, repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ...episodes.cast import Cast
from ...episodes.forbidden import KeyFilter
from ...episodes.frames import Frames, size_of
from ...episodes.game import Game, Start, Telemetry
from ...episodes.keys import FPS, ROW, Keys, cancel_opposites
from ...episodes.progress import progress
from ...episodes.stored import remove
from ..config import BLOCKING, THROWING, ProtocolKind, SequenceKind, SuiteConfig, SuiteName
from .blows import BLOW_ROWS, find_blows
from .endings import signs_of
from .forks import Fork
from .matches import PROBE_KEYS, PROBES, match_rows, play_match
from .scenes import PERIOD_ROWS, SCENES, Scene, random_keys
from .suite import BINDING_PERIODS, INDEX_FILE, Segment, ShardHeader, SuiteIndex, shard_name
from .tracks import Cue, Track

_SHARD_SEQUENCES, _SHARD_PIXELS = 25, 20_000_000
# Collection's seeds have three numbers and these have four, so the two never meet.
_SUITE_SEEDS = {"validation": 1, "test": 2}
_FORKED = 4
"""The family of random numbers for blows and matches, as a scene's `stream` has one."""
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


def short_quotas(config: SuiteConfig, drift_seconds: int = 0) -> Quotas:
    """Its keys come from a script and not from the policy, so it stays the same whatever the data."""
    kinds: tuple[SequenceKind, ...] = ("all_keys", "attack_keys")
    sessions = min(math.ceil(config.traces / _TRACES_A_SESSION), _MOST_SHORT_SESSIONS)
    traces = {kind: Quota(config.traces, random_keys(kind, config.frames - 1)) for kind in kinds}
    return traces | (session_quota("drift", sessions, drift_seconds) if drift_seconds else {})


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


def render_suite(game: Game, suite: SuiteName, quotas: Quotas, folder: Path, forked: SuiteConfig | None = None) -> None:
    """`forked` adds its blows and matches."""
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
            for numbers in _batches(game, count, scene.rows):
                shard = _render_shard(game, suite, kind, quotas[kind], numbers, folder)
                staged = len(shard.seeds) if len(shard.cues) >= min(segments, BINDING_PERIODS) else 0
                shards += [shard] if staged else []
                bar.update(staged)
                if staged < len(numbers):
                    unstaged[kind] = (
                        f"{game.info.name} staged {numbers[0] + staged} of {count}: "
                        f"{scene.tries} tries did not give {scene.wanted}."
                    )
                    break
                if len(shard.cues) < segments:
                    unstaged[kind] = f"Some sessions of {game.info.name} end early."
    if forked:
        shards += _render_blows(game, suite, forked.blows, folder, unstaged)
        shards += _render_matches(game, suite, forked, folder, unstaged)
    SuiteIndex(shards=tuple(shards), unstaged=unstaged, overhead=game.overhead).write(folder / INDEX_FILE)


def _batches(game: Game, count: int, frames: int) -> list[range]:
    batch = min(max(_SHARD_PIXELS // (frames * math.prod(game.size)), 1), _SHARD_SEQUENCES)
    return [range(first, min(first + batch, count)) for first in range(0, count, batch)]


def _render_blows(
    game: Game, suite: SuiteName, count: int, folder: Path, unstaged: dict[SequenceKind, str]
) -> Iterator[ShardHeader]:
    blows, displays = find_blows(game, count, np.random.default_rng([_SUITE_SEEDS[suite], 0, 0, _FORKED]))
    if len(blows) < count:
        unstaged["hit"] = f"{game.info.name} staged {len(blows)} of {count} blows that change a display for good."
    for numbers in _batches(game, len(blows), BLOW_ROWS):
        starts, hits, misses, _ = zip(*(blows[number] for number in numbers), strict=True)
        sides: dict[SequenceKind, tuple[Sequence[Fork], ...]] = {"hit": (hits, misses), "miss": (misses, hits)}
        for kind, forks in sides.items():
            keys, truth = np.stack([one.keys for one in forks[0]]), np.stack([one.frames for one in forks[0]])
            other = np.stack([one.frames[-1:] for one in forks[1]])
            yield _save(game, folder, replace(_blind(kind, numbers, starts, keys, truth, other), displays=displays))


def _render_matches(
    game: Game, suite: SuiteName, config: SuiteConfig, folder: Path, unstaged: dict[SequenceKind, str]
) -> Iterator[ShardHeader]:
    rows = match_rows(config.seconds, game.info.rate)
    played = {}
    with progress("matches", config.matches, unit="match") as bar:
        for number in range(config.matches):
            random = np.random.default_rng([_SUITE_SEEDS[suite], 1, number, _FORKED])
            if (match := play_match(game, rows, random)) is None:
                unstaged["match"] = f"Some rounds of {game.info.name} end too soon to be probed."
            else:
                played[number] = match
            bar.update()
    if not played:
        return
    endings = [match.ending for match in played.values() if match.ending is not None]
    signs = signs_of(endings, np.concatenate([match.live for match in played.values()]))
    for batch in _batches(game, config.matches, (1 + PROBES) * len(PROBE_KEYS)):
        if numbers := [number for number in batch if number in played]:
            starts, keys, probes, frames, *_ = zip(*(played[number] for number in numbers), strict=True)
            truth = np.stack(frames)
            segment = _blind("match", numbers, starts, np.stack(keys), truth, truth[:, :0])
            yield _save(game, folder, replace(segment, probes=np.array(probes), signs=signs))


def _blind(
    kind: SequenceKind, seeds: Sequence[int], starts: Sequence[Start], keys: Keys, truth: Frames, other: Frames
) -> Segment:
    nothing = Track.stack([Track.of([Telemetry((), False)], size_of(truth))] * len(seeds))
    return Segment(kind, seeds, starts, 0, keys, truth, other, nothing, (None,) * len(seeds))


def _save(game: Game, suite: Path, segment: Segment) -> ShardHeader:
    folder = suite / shard_name(segment.kind, segment.seeds[0])
    Cast(game.info, game.portraits, segment.starts).save(folder)
    segment.save(folder, 0)
    return ShardHeader(kind=segment.kind, seeds=tuple(segment.seeds), cues=(tuple(segment.cues),))


def _obstacle(game: Game, kind: SequenceKind, scene: Scene) -> str | None:
    game.reset()
    fighters = game.telemetry.players
    if not fighters:
        return "it has no telemetry to confirm it" if scene.needs_telemetry else None
    if kind in ("knockout", "assault", "chords", *BLOCKING) and fighters[0].health is None:
        return "its telemetry has no health"
    if kind in BLOCKING and fighters[0].action is None:
        return "its telemetry names no actions"
    if kind in THROWING and not game.throws:
        return "it has no projectile"
    if kind in ("clock", "timeout") and game.telemetry.clock is None:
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
