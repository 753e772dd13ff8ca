"""Finds which buttons do something, how often the game reads them, how late they show, and where up leads."""

from collections.abc import Sequence
from itertools import cycle, product

import numpy as np

from ...episodes.errors import WanToFightError
from ...episodes.game import Bookmark
from ...episodes.keys import ATTACK_KEYS, FPS, KEY_NAMES, PLAYERS, ROW, Key
from ..checks.reactions import REACTION_ROWS, Moment, holding, scatter, soonest_reaction, trial_moments
from ..libretro.machine import Button
from .findings import Finding, sure_if
from .rig import Rig

_PHASES, _POLLING_MOMENTS, _LONGEST_SKIP = 12, 6, 4
_BUTTON_MOMENTS, _OVERHEAD_MOMENTS, _LANDING_ROWS = 32, 6, 60
_SHOULDERS: tuple[Button, ...] = ("L", "R")
_SHOULDER_ONE_IN = 4
_IDLE = np.zeros(ROW, dtype=bool)


def find_buttons(rig: Rig) -> Finding:
    """`rig` has a button for every key."""
    moments = [Moment(rig) for _ in scatter(rig, _BUTTON_MOMENTS, 16, seed=1)]
    live = [
        {key for key in rig.keys if any(moment.reaction(player, key) for moment in moments)}
        for player in range(PLAYERS)
    ]
    if not all(live):
        raise WanToFightError(
            f"Player {live.index(set()) + 1}'s pad does nothing here: the game is in one-player mode, or the fight is "
            "not on. Start from a state in which both can move."
        )
    buttons = {key: rig.spec.buttons[key] for key in sorted(live[0] & live[1]) if key not in ATTACK_KEYS}
    attacks = [rig.spec.buttons[key] for key in ATTACK_KEYS if key in live[0] | live[1]]
    trials = list(product(moments[::_SHOULDER_ONE_IN], range(PLAYERS)))
    attacks += [button for button in _SHOULDERS if any(rig.shows(*trial, button) for trial in trials)]
    # Bots and people press all four attack keys, so the spare ones repeat a button.
    buttons |= dict(zip(ATTACK_KEYS, cycle(attacks), strict=False))
    evidence = f"{', '.join(dict.fromkeys(buttons.values()))} change the picture, in {len(moments)} states of play"
    if spare := attacks[len(ATTACK_KEYS) :]:
        evidence += f", and so do {' and '.join(spare)}, for which no key is left"
    fields = {"buttons": {KEY_NAMES[key]: button for key, button in buttons.items()}}
    return Finding("buttons", sure_if(live[0] == live[1]), evidence, fields)


def find_frame_skip(rig: Rig) -> Finding:
    """`rig` takes a row for each emulator frame. A row must last long enough that no press is lost."""
    usual = max(round(rig.info.fps / FPS), 1)
    heard = [_taps_heard(rig, player) for _ in scatter(rig, _POLLING_MOMENTS, 3, seed=2) for player in range(PLAYERS)]
    gaps = [int(np.diff(phases).max()) for phases in heard if len(phases) > 1]
    period = min(gaps, default=1)
    skip = usual if period <= usual else min(period, _LONGEST_SKIP)
    often = "on every frame" if period == 1 else f"once in {period} frames"
    evidence = f"the game heeds its pads {often}, of {rig.info.fps:.4g} a second"
    if not skip % 2 and _players_alternate(rig):
        skip += 1
        evidence += ", and draws the players on alternate frames, so that an even step would hide one"
    return Finding("frame_skip", sure_if(gaps), evidence, {"frame_skip": skip})


def _players_alternate(rig: Rig) -> bool:
    """Whether one pad shows only on even frames and the other only on odd ones."""
    votes = []
    for _ in scatter(rig, _PHASES, _PHASES, seed=2):
        moment, parities = Moment(rig), []
        for player in range(PLAYERS):
            courses = (moment.hold(holding(player, key), REACTION_ROWS) for key in rig.keys if key not in ATTACK_KEYS)
            shown = ((row, frame) for course in courses for row, frame in enumerate(course))
            parities.append({row % 2 for row, frame in shown if not np.array_equal(frame, moment.frames[row])})
        votes += [parities[0].isdisjoint(parities[1])] * all(parities)
    return 2 * sum(votes) > len(votes)


def _taps_heard(rig: Rig, player: int) -> list[int]:
    """The frames, of the next few, on which a tap of one frame leaves a lasting mark in memory or on the screen."""
    back = rig.bookmark()

    def outcome(tapped: int | None, keys: Sequence[Key]) -> tuple[bytes, bytes]:
        back()
        frames = [rig.step(holding(player, *keys) if row == tapped else _IDLE) for row in range(_PHASES + 6)]
        return rig.ram().tobytes(), np.stack(frames).tobytes()

    idle = outcome(None, ())
    chords = [[key for key in keys if key in rig.keys] for keys in ((Key.LEFT, Key.JUMP), (Key.RIGHT, Key.CROUCH))]
    heard = [phase for phase in range(_PHASES) if any(outcome(phase, keys) != idle for keys in chords)]
    back()
    return heard


def find_lag(rig: Rig) -> Finding:
    lag = soonest_reaction(trial_moments(rig)) or 0
    return Finding("lag", "sure", f"keys first show {lag} frames after the one that their row produces", {"lag": lag})


def find_overhead(rig: Rig) -> Finding:
    """`rig` has boxes. Seen from above, a fighter who went up or down stays there; from the side, it comes back."""
    stayed = []
    for _ in scatter(rig, _OVERHEAD_MOMENTS, 2, seed=3):
        back = rig.bookmark()

        def heights(row: np.ndarray, back: Bookmark = back) -> np.ndarray:
            back()
            course = []
            for held in [*[row] * REACTION_ROWS, *[_IDLE] * _LANDING_ROWS]:
                rig.step(held)
                course.append([fighter.centre[1] for fighter in rig.telemetry.players])
            return np.array(course)

        idle = heights(_IDLE)
        for key in {Key.JUMP, Key.CROUCH} & set(rig.keys):
            apart = np.abs(heights(holding(0, key) | holding(1, key)) - idle)
            stayed += (apart[-1] > 1)[apart.max(axis=0) > 1].tolist()
    share = float(np.mean(stayed)) if stayed else 0
    evidence = f"up or down moved a player for good in {sum(stayed)} of the {len(stayed)} trials where it moved one"
    return Finding("overhead", sure_if(stayed and abs(share - 0.5) > 0.3), evidence, {"overhead": share > 0.5})
