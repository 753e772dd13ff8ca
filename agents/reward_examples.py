"""What the reward reader learns from: real frames of bots' rounds, and the engine's drawings of the same moments."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..collectors.bots.controllers import bot
from ..episodes.forbidden import KeyFilter
from ..episodes.frames import Frames
from ..episodes.game import Game, Start
from ..episodes.keys import CHUNK_FRAMES, PLAYERS, ROW, Keys, cancel_opposites
from ..episodes.progress import progress
from ..models.engine import StreamingEngine
from .reward_reader import Standing

_EVERY, _ENDING_ROWS, _EVERY_IN_ENDING, _DRAWN_EVERY, _STALLED_EVERY = 16, 16, 3, 3, 3
_MOST_ACROSS, _TIMED_STARTS = 128, 4


class Examples(NamedTuple):
    frames: Frames
    """Every `stride_of`-th row and column of each."""
    standings: Standing

    @classmethod
    def joined(cls, parts: list["Examples"]) -> "Examples":
        standings = Standing(*map(np.concatenate, zip(*(part.standings for part in parts), strict=True)))
        return cls(np.concatenate([part.frames for part in parts]), standings)


class _Moment(NamedTuple):
    before: Start
    row: Keys
    frame: Frames
    standing: Standing


def stride_of(width: int) -> int:
    return max(width // _MOST_ACROSS, 1)


def collect_examples(game: Game, engine: StreamingEngine, numbers: range, seconds: int) -> dict[str, Examples]:
    """`real` ones, and `generated` ones, each of which the engine drew from the real frame and keys before it."""
    real, generated, has_clock, stride = [], [], True, stride_of(engine.size[0])

    def examples(frames: Frames, moments: list[_Moment]) -> Examples:
        standings = Standing(*map(np.stack, zip(*(moment.standing for moment in moments), strict=True)))
        return Examples(frames[:, ::stride, ::stride].copy(), standings)

    with progress("reward examples", len(numbers), unit="round") as bar:
        for number in numbers:
            # Bots seldom let time run out, so in some rounds they stop fighting.
            moments = list(
                _round(game, number, seconds * game.info.rate, stalls=has_clock and number % _STALLED_EVERY == 0)
            )
            has_clock = has_clock and bool(moments[-1].standing.over)
            real.append(examples(np.stack([moment.frame for moment in moments]), moments))
            some = moments[::-_DRAWN_EVERY]
            keys = np.repeat([[moment.row] for moment in some], CHUNK_FRAMES, axis=1)
            drawn = engine.start_batch([moment.before for moment in some]).step(keys, shown=[0])
            generated.append(examples(drawn[:, 0], some))
            bar.update()
    return {"real": Examples.joined(real), "generated": Examples.joined(generated)}


def round_frames(game: Game, seconds: int) -> int | None:
    """How long the clock lets idle players be, from the start with the most time. None if that is over `seconds`."""
    lengths = []
    for seed in range(min(game.matchups, _TIMED_STARTS)):
        game.reset(seed)
        for row in range(seconds * game.info.rate):
            game.step(np.zeros(ROW, bool))
            if Standing.of(game.telemetry).time_up:
                lengths.append(row + 1)
                break
        else:
            return None
    return max(lengths)


def _round(game: Game, number: int, rows: int, stalls: bool) -> Iterator[_Moment]:
    random = np.random.default_rng([number, 20])
    start, allowed = game.reset(int(random.integers(2**62))), KeyFilter(game.forbidden)
    bots = [bot(game, player, random) for player in range(PLAYERS)]
    fights_for, frame, ended = random.integers(1 + rows // 6) if stalls else rows, start.frame, None
    for index in range(rows):
        row = np.stack([next(controller) for controller in bots]) if index < fights_for else np.zeros(ROW, bool)
        before, frame = frame, game.step(row := allowed(cancel_opposites(row)))
        if ended is None:
            standing = Standing.of(game.telemetry)
            ended = index if standing.over else None
        elif index - ended > _ENDING_ROWS:
            return
        if index % (_EVERY if ended is None else _EVERY_IN_ENDING) == 0:
            yield _Moment(replace(start, frame=before), row, frame, standing)
