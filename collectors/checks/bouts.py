"""Bouts of sparring, played until the picture and the pads show that the fight is over, whatever telemetry says."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice, repeat

import numpy as np
from numpy.typing import NDArray

from ...episodes.game import Game
from ...episodes.keys import ROW, Keys
from ...episodes.scene import Scene
from ..bots.sparring import spar
from .reactions import pads_act

_PROBE_SECONDS, _REPROBE_SECONDS = 2, 0.7
_OVER_SECONDS = 5
"""A knock-down, or a pause between points, takes the pads away too, but not for this long."""


@dataclass(frozen=True)
class Bout:
    """Frame 0 is the start, and frame n follows row n - 1 of the keys."""

    sparrers: tuple[int, ...]
    keys: Keys
    health: NDArray[np.float64]
    """[frames, players], which is NaN if the game gives none."""
    round_over: NDArray[np.bool_]
    """[frames], by the telemetry."""
    in_scene: NDArray[np.bool_]
    """[frames], by the picture."""
    live: int
    """The last frame at which the pads were seen to act in the fight's scene."""
    paused: list[int]
    """The frames at which they were seen not to."""
    ended: bool
    """Whether they never did again."""


def play_bout(game: Game, sparrers: tuple[int, ...], seed: int, seconds: float, go_on: Callable[[], bool]) -> Bout:
    """For up to `seconds` of the game's time. `go_on` is called at the start, and asked at every frame."""
    shown = game.reset(2 * seed).frame
    scene, in_scene, fps = Scene(shown), [True], game.info.fps
    rows = spar(game, sparrers, np.random.default_rng(seed)) if sparrers else repeat(np.zeros(ROW, dtype=bool))
    keys, told, paused = list[Keys](), [game.telemetry], list[int]()
    live, due, silent_since, ended = 0, _PROBE_SECONDS * fps, 0, False
    go_on()
    for number, row in enumerate(islice(rows, round(seconds * fps)), start=1):
        frame = game.step(row)
        keys.append(row)
        told.append(game.telemetry)
        # The picture may come back, after a special move's flash or between rounds.
        scene = Scene(shown) if scene.is_left else scene
        scene.see(frame)
        in_scene.append(not scene.frames_away)
        shown = shown if scene.frames_away else frame
        if any(now.health != before.health for now, before in zip(told[-1].players, told[-2].players, strict=True)):
            # The pause after a KO may be shorter than the usual time between probes.
            due = min(due, number + fps * _REPROBE_SECONDS)
        if number >= due:
            back = game.bookmark()
            if not scene.frames_away and pads_act(game, back):
                live, silent_since = number, 0
            else:
                paused.append(number)
                silent_since = silent_since or number
            back()
            due = number + fps * (_REPROBE_SECONDS if silent_since else _PROBE_SECONDS)
            ended = bool(silent_since) and number - silent_since >= _OVER_SECONDS * fps
        if not go_on() or ended:
            break
    health = np.array([[fighter.health for fighter in state.players] or [None] * ROW[0] for state in told], float)
    over = np.array([state.round_over for state in told])
    return Bout(sparrers, np.array(keys), health, over, np.array(in_scene), live, paused, ended)
