"""All that the state reader judges: control and combat, Table 3, drift, and its own eye for a spoilt fighter."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from ...episodes.frames import Frames, resize, size_of
from ...episodes.keys import PLAYERS
from ..config import BLOCKING, CATEGORIES, THROWING
from ..judges.backdrops import Backdrops
from ..judges.examples import READER_SIZE
from ..judges.reader import Reader
from ..judges.spoiling import FAULTS, spoil
from ..stats.measures import time_part
from ..stats.samples import Sample
from ..suites.suite import BINDING_PERIODS, Segment, Videos
from ..suites.tracks import Finding, Flags, Numbers, Track, runs
from .camera import ground_rows, on_stage
from .combat import between_rounds, blocks, blows, health_lost, knockout, rounds
from .control import likeness, response
from .projectiles import arrivals, flights
from .timeouts import shows_timeout

_LEAP = 1 / 5
"""The share of the screen that no fighter crosses between two frames of a round."""


def read_last_frames(reader: Reader, drawn: Videos) -> Iterator[Sample]:
    for segment, videos in drawn:
        size = size_of(videos)
        for index, video in enumerate(videos):
            seen, sequence = reader.read(video[-1:], segment.names(index))[0], segment.sequence(index)
            yield Sample("both_found", "", sequence, seen.whole.all())
            distances = np.linalg.norm((seen.centres - segment.telemetry.centres[index, -1]) * size, axis=-1)
            # A lost fighter counts as a whole screen away, or losing it would improve the score.
            for distance in np.where(seen.whole, distances, size[0]):
                yield Sample("position_error", "", sequence, distance)


def read_sequences(reader: Reader, backdrops: Backdrops, drawn: Videos) -> Iterator[Sample]:
    for segment, videos in drawn:
        for index, video in enumerate(videos):
            for measure, part, value in _findings(reader, backdrops, video, segment, index):
                yield Sample(measure, part, segment.sequence(index), value)


def _findings(reader: Reader, backdrops: Backdrops, video: Frames, segment: Segment, index: int) -> Iterator[Finding]:
    seen, least_loss = reader.read(video, segment.names(index)), reader.header.least_loss
    kind, real, cue = segment.kind, segment.telemetry[index], segment.cues[index]
    if reader.header.projectiles and kind in (*CATEGORIES, *THROWING):
        yield from flights(seen, real, kind, segment.rate)
        yield from arrivals(seen, real, least_loss) if least_loss else ()
    if kind in CATEGORIES:
        yield from likeness(seen, real, kind, size_of(segment.truth))
        yield from response(seen, cue) if cue else ()
        if least_loss:
            rows = ground_rows(real, backdrops.moving_rows)
            yield from blows(on_stage(seen, video, rows), on_stage(real, segment.truth[index], rows), least_loss)
    elif cue:
        yield "binding/reader", kind, cue.obeyed_in(seen)
    elif least_loss and kind == "assault":
        yield "combat/assaults", "", len(rounds(seen.health, least_loss)) > 1
    elif least_loss and kind in BLOCKING:
        yield from blocks(seen, real, kind, least_loss)
    elif least_loss and kind == "chords":
        yield "combat/health_lost", "", health_lost(seen, least_loss)
    elif kind == "timeout":
        yield "clock/timeouts", "", shows_timeout(video, segment.truth[index], real.clock, segment.rate)
    elif kind == "clock":
        yield "clock/on_time", "", abs(seen.clock[-1] - real.clock[-1]) <= 1
    elif least_loss and kind == "knockout":
        yield from knockout(seen, real, least_loss)


def read_sessions(reader: Reader, drawn: Videos) -> Iterator[Sample]:
    """A session keeps its binding if every probe of its first 71 seconds is obeyed."""
    bound: dict[str, bool] = {}
    readings: dict[str, list[tuple[Numbers, Numbers]]] = defaultdict(list)
    least_loss = reader.header.least_loss
    for number, (segment, videos) in enumerate(drawn):
        rows = segment.keys.shape[1]
        time = time_part((segment.row + rows) / segment.rate)
        for index, (video, cue) in enumerate(zip(videos, segment.cues, strict=True)):
            seen, sequence = reader.read(video, segment.names(index)), segment.sequence(index)
            readings[sequence].append((seen.health[1:], seen.clock[1:]))
            obeyed = cue is not None and cue.obeyed_in(seen)
            bound[sequence] = bound.get(sequence, True) and (obeyed or number >= BINDING_PERIODS)
            yield Sample("drift/obeys", time, sequence, obeyed)
            yield Sample("drift/whole", time, sequence, seen.whole[1:].all(axis=1).mean())
            yield Sample("drift/glitches", time, sequence, glitches(seen) * 60 * segment.rate / rows)
            if least_loss:
                mid_round = glitches(seen, ~between_rounds(seen.health, least_loss, seen.clock))
                yield Sample("drift/glitches_mid_round", time, sequence, mid_round * 60 * segment.rate / rows)
    if segment.kind != "long":
        return
    yield from (Sample("binding/reader", "long", sequence, held) for sequence, held in bound.items())
    if least_loss:
        for sequence, parts in readings.items():
            health, clock = map(np.concatenate, zip(*parts, strict=True))
            for rose in rounds(health, least_loss, clock):
                yield Sample("combat/health_rises", "", sequence, rose)


def glitches(seen: Track, counted: Flags | None = None) -> int:
    """How often a fighter stops being whole for more than a flicker, or is whole in two far places in a row.

    `counted` [T] are the frames in which that may begin. By default all are.
    """
    leaps = np.abs(np.diff(seen.centres, axis=0)).max(axis=-1) > _LEAP
    leapt = np.nonzero(leaps & seen.whole[1:] & seen.whole[:-1])[0] + 1
    frames = np.concatenate([leapt, *(runs(~whole) for whole in seen.whole.T)])
    return int(((frames > 0) & (counted is None or counted[frames])).sum())


def audit(reader: Reader, backdrops: Backdrops, drawn: Videos) -> Iterator[Sample]:
    """Spoils one real frame of each sequence in each way."""
    for segment, videos in drawn:
        for index, video in enumerate(videos):
            random = np.random.default_rng(segment.seeds[index])
            for fault in FAULTS:
                frame, player = int(random.integers(len(video))), int(random.integers(PLAYERS))
                picture, boxes = resize(video[frame], READER_SIZE), segment.telemetry.boxes[index, frame]
                spoilt = spoil(picture, backdrops.behind(picture, boxes), boxes, player, fault, random)
                if spoilt.players:
                    whole = reader.read(spoilt.frame[None], segment.names(index)).whole[0, spoilt.players]
                    yield Sample("reader/rejects", fault, segment.sequence(index), not whole.all())
