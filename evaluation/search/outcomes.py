"""What a trace comes to, in the game or in an engine, and whether two such outcomes differ in a way that matters.

After its keys, a trace rests so that a fallen fighter gets up. Each fighter is then where its own keys change the
picture, which needs no telemetry and no knowledge of its look.
"""

from dataclasses import dataclass
from itertools import product
from typing import Literal, NamedTuple

import cv2
import numpy as np

from ...episodes.frames import Frames
from ...episodes.game import Game, Start
from ...episodes.keys import CHUNK_FRAMES, PLAYERS, Key, Keys
from ...models.engine import StreamingEngine
from ..suites.forks import LEAST_CHANGE, changed, fork, grown, held
from ..suites.tracks import HELD_FRAMES, Flags, Numbers

FaultKind = Literal["lost fighter", "round's end", "health", "place", "move"]
REST_KEYS = held(6 * CHUNK_FRAMES)
_PROBE_KEYS = np.stack(
    [held(CHUNK_FRAMES), *(held(CHUNK_FRAMES, *press) for press in product(range(PLAYERS), (Key.JUMP, Key.CROUCH)))]
)
_FAR, _APART, _DRIFT = 1 / 6, 1 / 16, 1 / 24
"""In widths of the screen: a wrong place, a gap at which fighters have sides, and the drift that is no fault."""
_MOVE_ROWS, _MOVE_SHARE = 3 * CHUNK_FRAMES, 0.04
"""Moves are compared for this long, before drift adds up. A wrong one has this share of a fighter's pixels astray."""


class Outcome(NamedTuple):
    frames: Frames
    """From the start to the end of the rest."""
    places: Numbers
    """[players, 2], or NaN for a fighter that does not answer its keys."""
    areas: Numbers
    """[players]: the pixels of each one's answer."""
    end: bytes | None = None
    """The game's state after the rest, unless its round has ended."""

    @property
    def answers(self) -> Flags:
        return np.isfinite(self.places[:, 0])


def _outcome(frames: Frames, probed: Frames, end: bytes | None = None) -> Outcome:
    answers = changed(probed[1:], probed[0]).reshape(PLAYERS, -1, *probed.shape[1:3])
    places, areas = np.full((PLAYERS, 2), np.nan, np.float32), np.zeros(PLAYERS, np.float32)
    for player, either in enumerate(answers):
        if (answer := max(either, key=np.sum)).any():
            places[player], areas[player] = np.median(np.argwhere(answer), axis=0)[::-1], answer.sum()
    return Outcome(frames, places, areas, end)


def in_game(game: Game, start: Start, keys: Keys) -> Outcome | None:
    """None if the game leaves the fight for a menu, which no engine has learnt."""
    played = fork(game, start.state, np.concatenate([keys, REST_KEYS]))
    if played.end is None and game.has_menus:
        return None
    state = game.save_state()
    return _outcome(played.frames, np.stack([game.render(state, rows)[-1] for rows in _PROBE_KEYS]), played.end)


def in_engine(engine: StreamingEngine, start: Start, keys: Keys) -> Outcome:
    """`keys` are whole chunks."""
    match, rows = engine.start(start), np.concatenate([engine.bundle.cast.forbidden.clean(keys), REST_KEYS])
    frames = np.concatenate([start.frame[None], *map(match.step, np.split(rows, len(rows) // CHUNK_FRAMES))])
    return _outcome(frames, engine.branch(match.snapshot(), len(_PROBE_KEYS)).step(_PROBE_KEYS, [-1])[:, 0])


@dataclass(frozen=True)
class Judge:
    displays: Flags
    """[H, W]: the pixels that a hit changes for good."""
    blow: float
    """How many of them a hit usually changes."""

    def fault(self, real: Outcome, drawn: Outcome, idle: tuple[Outcome, Outcome]) -> FaultKind | None:
        """The gravest. `idle` are both with no keys, and show what differs whatever is pressed."""
        width = real.frames.shape[2]
        if (real.answers & ~drawn.answers).any():
            return "lost fighter" if real.end else "round's end"
        if real.end is None and (drawn.answers & ~real.answers).any():
            return "round's end"
        # The engine's first frame shows what its codec always gets wrong.
        wrong = changed(real.frames[-1], drawn.frames[-1]) & ~changed(real.frames[1], drawn.frames[1])
        if (wrong & self.displays).sum() > self.blow / 2:
            return "health" if real.end else "round's end"
        if real.answers.all():
            gaps = [outcome.places[1, 0] - outcome.places[0, 0] for outcome in (real, drawn)]
            crossed = gaps[0] * gaps[1] < 0 and min(map(abs, gaps)) > _APART * width
            if crossed or np.linalg.norm(real.places - drawn.places, axis=1).max() > _FAR * width:
                return "place" if real.end else "round's end"
        usual = grown(np.asarray(_astray(*idle).any(axis=0)), round(_DRIFT * width)) | self.displays
        astray = (_astray(real, drawn) & ~usual).sum(axis=(1, 2))
        return "move" if (astray > _MOVE_SHARE * idle[0].areas.min()).sum() >= HELD_FRAMES else None


def _astray(one: Outcome, other: Outcome) -> Flags:
    """[rows, H, W]: the pixels of either whose colour the other has nowhere near, and not a frame sooner or later."""
    pair = one.frames[: _MOVE_ROWS + 2], other.frames[: _MOVE_ROWS + 2]
    drift, astray = round(_DRIFT * pair[0].shape[2]), []
    near = np.ones((1 + 2 * drift,) * 2, np.uint8)
    for own, theirs in (pair, pair[::-1]):
        low, high = (np.stack([bound(frame, near) for frame in theirs]) for bound in (cv2.erode, cv2.dilate))
        low, high = (np.stack([part[:-2], part[1:-1], part[2:]]).astype(np.int16) for part in (low, high))
        astray.append((own[1:-1] < low.min(axis=0) - LEAST_CHANGE) | (own[1:-1] > high.max(axis=0) + LEAST_CHANGE))
    # Drift takes what is at the screen's edge over it.
    inside = np.pad(np.ones(np.subtract(pair[0].shape[1:3], 2 * drift), bool), drift)
    return np.asarray(np.any(astray, axis=(0, -1)) & inside)
