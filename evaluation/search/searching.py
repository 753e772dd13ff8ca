"""Tours the real game on many kinds of keys, plays each stretch in the engine too, and cuts down those that differ."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, zip_longest
from math import ceil

import numpy as np
from numpy.random import Generator

from ...collectors.bots.exploring import stretch
from ...collectors.bots.moves import EVERY_MOVE, random_match
from ...collectors.rollouts.mending import Trace
from ...episodes.errors import WanToFightError
from ...episodes.game import Game, Start
from ...episodes.keys import CHUNK_FRAMES, PLAYERS, Key, Keys
from ...episodes.progress import progress
from ...models.engine import StreamingEngine
from ..suites.blows import find_blows
from ..suites.forks import fork, held
from .faults import Fault, Faults
from .outcomes import REST_KEYS, FaultKind, Judge, Outcome, in_engine, in_game

TRIAL_ROWS = 12 * CHUNK_FRAMES
_BLOWS, _USUAL_SHARE, _LONGEST_APPROACH = 20, 0.25, 4 * CHUNK_FRAMES
_NUDGE_ROWS = 2
_LONGEST_WAIT = 130
"""In seconds, for a round to end by itself."""
MOST_CUT, _MOST_TRIES = 40, 40
"""The faults that are cut down, and the shorter traces that are tried for each."""
_STREAM = 29
"""Keeps the seeds apart from those of collection and of the suites."""


@dataclass
class Trial:
    """A start with the fighters at rest, from which traces are tried."""

    game: Game
    engine: StreamingEngine
    judge: Judge
    start: Start
    resting: Outcome
    """The real game's, with no keys."""

    @classmethod
    def at(cls, game: Game, engine: StreamingEngine, judge: Judge, start: Start) -> "Trial":
        """For a start that a tour has used."""
        if (resting := in_game(game, start, held(CHUNK_FRAMES))) is None:
            raise WanToFightError(f"A fault's start is no longer in a fight of {game.info.name}.")
        return cls(game, engine, judge, start, resting)

    @cached_property
    def _idle(self) -> tuple[Outcome, Outcome]:
        return self.resting, in_engine(self.engine, self.start, held(CHUNK_FRAMES))

    def fault(self, keys: Keys, real: Outcome | None) -> FaultKind | None:
        """None too if the game itself does as the engine does once either player is a moment later."""
        drawn = in_engine(self.engine, self.start, keys)
        if real is None or (kind := self.judge.fault(real, drawn, self._idle)) is None:
            return None
        for player in range(PLAYERS):
            later = keys.copy()
            later[:, player] = np.concatenate([held(_NUDGE_ROWS), keys])[: len(keys), player]
            nudged = in_game(self.game, self.start, later)
            if nudged is None or self.judge.fault(nudged, drawn, self._idle) != kind:
                return None
        return kind

    def cut(self, keys: Keys, kind: FaultKind) -> Keys:
        """Fewer rows and keys, with the same kind of fault."""
        tries = _MOST_TRIES
        for simplify in (_ends, _columns, _ends):
            place = 0
            while tries and (simpler := next(islice(simplify(keys), place, None), None)) is not None:
                tries -= 1
                if self.fault(simpler, in_game(self.game, self.start, simpler)) == kind:
                    keys = simpler
                else:
                    place += 1
        return keys


def _ends(keys: Keys) -> Iterator[Keys]:
    chunks = len(keys) // CHUNK_FRAMES
    for dropped in (chunks // 2, 1) if chunks > 1 else ():
        yield keys[: -dropped * CHUNK_FRAMES]
        yield keys[dropped * CHUNK_FRAMES :]


def _columns(keys: Keys) -> Iterator[Keys]:
    """Without one player's keys, and then without one key."""
    pressed = np.asarray(keys.any(axis=0))
    for column in (*np.argwhere(pressed.any(axis=1)), *np.argwhere(pressed)):
        simpler = keys.copy()
        simpler[(slice(None), *column)] = False
        yield simpler


def _trace(resting: Outcome, random: Generator) -> Keys:
    """Half begin by closing in."""
    usual = random.random() < _USUAL_SHARE
    keys = random_match(TRIAL_ROWS, EVERY_MOVE, random) if usual else stretch(TRIAL_ROWS, random)
    if random.random() < 0.5:
        rows, left = int(random.integers(_LONGEST_APPROACH)), int(resting.places[:, 0].argmin())
        keys[:rows] = held(rows, left, Key.RIGHT) | held(rows, 1 - left, Key.LEFT)
    return keys


def _before_time_out(game: Game, start: Start) -> Start | None:
    """The last moment at which the fighters answer their keys, if the round ends with nobody pressing any."""
    states = [start.state]
    while (state := fork(game, states[-1], REST_KEYS).end) is not None:
        states.append(state)
        if len(states) * len(REST_KEYS) > _LONGEST_WAIT * game.info.fps:
            return None
    for state in reversed(states):
        resting = in_game(game, late := game.reset(state=state), held(CHUNK_FRAMES))
        if resting is not None and resting.end is not None and resting.answers.all():
            return late
    return None


def _first_starts(game: Game, random: Generator) -> Iterator[Start]:
    """Every second round is waited out, since trials that fight seldom reach a time-out, and never with full health."""
    # A game with menus leaves the fight then, which is not judged.
    waits = not game.has_menus
    while True:
        yield game.reset(int(random.integers(2**62)))
        if waits:
            late = _before_time_out(game, game.reset(int(random.integers(2**62))))
            waits = late is not None
            if late is not None:
                yield late


def _tour(
    game: Game, engine: StreamingEngine, judge: Judge, random: Generator
) -> Iterator[tuple[Trial, Keys, Outcome | None]]:
    """Each trial goes on from the last in the real game, so they reach the walls, low health and the clock's end."""
    state, failures, firsts = None, 0, _first_starts(game, random)
    while failures < _MOST_TRIES:
        start = next(firsts) if state is None else game.reset(state=state)
        resting = in_game(game, start, held(CHUNK_FRAMES))
        if resting is None or not resting.answers.all():
            state, failures = resting.end if resting else None, failures + 1
            continue
        real = in_game(game, start, keys := _trace(resting, random))
        yield Trial(game, engine, judge, start, resting), keys, real
        state, failures = real.end if real else None, 0
    raise WanToFightError(f"The fighters of {game.info.name} answer neither jump nor crouch. Run `wantofight verify`.")


def _shows(game: Game, engine: StreamingEngine, judge: Judge, trace: Trace) -> bool:
    trial = Trial.at(game, engine, judge, game.reset(state=trace.state))
    return trial.fault(trace.pressed, in_game(game, trial.start, trace.pressed)) is not None


def search(
    game: Game, engine: StreamingEngine, minutes: float, seed: int, cuts: int = MOST_CUT, old: Sequence[Trace] = ()
) -> Faults:
    """Through that many `minutes` of keys. The same seed gives every engine the same trials.

    Of the `old` faults, at most as many are tried as there are trials.
    """
    random = np.random.default_rng((_STREAM, seed))
    blows, displays = find_blows(game, _BLOWS, random)
    judge = Judge(displays, float(np.median([blow.shown.sum() for blow in blows] or [0])))
    count = ceil(minutes * 60 * game.info.fps / TRIAL_ROWS)
    found: dict[FaultKind, list[tuple[int, Start, Keys]]] = defaultdict(list)
    with progress("search", count, unit="trial") as bar:
        for number, (trial, keys, real) in enumerate(islice(_tour(game, engine, judge, random), count)):
            if kind := trial.fault(keys, real):
                found[kind].append((number, trial.start, keys))
            bar.update()
    by_turns = chain.from_iterable(zip_longest(*([(kind, *one) for one in some] for kind, some in found.items())))
    faults: list[Fault] = []
    with progress("cutting", min(sum(map(len, found.values())), cuts), unit="fault") as bar:
        for kind, number, start, keys in filter(None, by_turns):
            if is_cut := len(faults) < cuts:
                keys = Trial.at(game, engine, judge, start).cut(keys, kind)
                bar.update()
            faults.append(Fault.of(kind, number, start, keys, is_cut))
    return Faults(
        game=game.info,
        seed=seed,
        trials=count,
        minutes=count * TRIAL_ROWS / game.info.fps / 60,
        judges_health=bool(blows),
        faults=tuple(faults),
        old=tuple(_shows(game, engine, judge, old[place]) for place in sorted(random.permutation(len(old))[:count])),
    )
