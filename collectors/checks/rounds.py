"""Holds health and the marks of a round's end against whole rounds, whose ends the picture and the pads show."""

from typing import NamedTuple

import numpy as np

from ...episodes.errors import WanToFightError
from ..libretro.game import LibretroGame
from ..libretro.ram import RamValue
from ..libretro.spec import LibretroSpec
from .bouts import Bout, play_bout

_PLAN = (((0,), 60), ((1,), 60), ((0, 1), 130))
"""Who spars in each bout, and for how many seconds."""
_FIRST_SEED, _AFTER_SECONDS, _EMPTY, _WHOLE_BAR = 100, 10, 1e-4, 0.9
_FIX = "Correct that in the game file; `wantofight discover --check` proposes how."


class _End(NamedTuple):
    seconds: int
    """That the round lasted."""
    health: float
    """The lower of the two."""
    survived: float
    """The lowest health from which a player went on to take another blow."""
    is_marked: bool


class Rounds:
    def __init__(self, game: LibretroGame) -> None:
        self._game = game
        self.marked = self.unmarked = 0
        """How many of the rounds that `check` saw end were and were not marked by the telemetry."""

    def check(self) -> str:
        spec = self._game.spec
        has_marks = bool(spec.round_over or spec.in_fight)
        if not (has_marks or any(player.health for player in spec.players or ())):
            return "not checked: the game file gives neither health nor the end of a round"
        _check_own_bytes(spec)
        ends = []
        for seed, (sparrers, seconds) in enumerate(_PLAN, start=_FIRST_SEED):
            bout = self._play(sparrers, seed, seconds)
            self._check_no_false_end(bout)
            ends += self._end(bout)
        self.marked = sum(end.is_marked for end in ends)
        self.unmarked = len(ends) - self.marked
        # Rounds that all end at a health which nobody survives are ended by that health, unless a clock ends them.
        left = [end.health for end in ends]
        is_decisive = len(ends) > 1 and max(left) < min(end.survived for end in ends)
        if is_decisive and min(left) > _EMPTY and not self._ends_untouched(min(end.seconds for end in ends)):
            raise WanToFightError(f"The loser's `health` reads {min(left):.2f} at a KO, and should read 0. {_FIX}")
        if (ends and not has_marks) or any(end.health <= _EMPTY and not end.is_marked for end in ends):
            raise WanToFightError(f"A round ended, and neither `round_over` nor `in_fight` marked it. {_FIX}")
        if not ends:
            return "no round ended in sparring, and none was said to"
        cut = "; collection finds the others from the picture and the pads" * bool(self.unmarked)
        return f"{self.marked} of {len(ends)} rounds ended where the game file says{cut}"

    def _play(self, sparrers: tuple[int, ...], seed: int, seconds: float) -> Bout:
        """Until a while after the telemetry first says that the round is over, to see whether it was."""
        game, frame, last, is_told = self._game, 0, seconds * self._game.info.fps, False

        def go_on() -> bool:
            nonlocal frame, last, is_told
            frame += 1
            if not is_told and (game.telemetry.round_over or any(one.health == 0 for one in game.telemetry.players)):
                is_told, last = True, frame + _AFTER_SECONDS * game.info.fps
            return frame < last

        return play_bout(game, sparrers, seed, seconds + _AFTER_SECONDS, go_on)

    def _ends_untouched(self, seconds: float) -> bool:
        bout = play_bout(self._game, (), _FIRST_SEED, seconds + _AFTER_SECONDS, lambda: True)
        return len(bout.paused) > 1

    def _check_no_false_end(self, bout: Bout) -> None:
        steps = np.diff(bout.health[: bout.live + 1], axis=0)
        if 2 * (steps < -_WHOLE_BAR).sum() > (steps < 0).sum():
            raise WanToFightError(f"One blow takes a player's `health` from full to nothing. {_FIX}")
        signs = {"A player's `health` is 0": (bout.health <= _EMPTY).any(axis=1), "A round is over": bout.round_over}
        for text, holds in signs.items():
            if holds.any() and self._goes_on(bout, int(holds.argmax())):
                raise WanToFightError(f"{text} by the game file, and the same fight goes on. {_FIX}")

    def _goes_on(self, bout: Bout, at: int) -> bool:
        refill = next((frame for frame in _refills(bout) if frame >= at), None)
        later = bout.health[at + round(self._game.info.fps) : min(refill or bout.live, bout.live) + 1]
        if (np.diff(later, axis=0) < 0).sum() > 1:
            return True
        last_pause = max(bout.paused, default=0)
        # With nothing lost there is nothing to refill, and a pause is all that shows a new round.
        is_hurt = (bout.health[at] < bout.health[0]).any()
        return last_pause < bout.live and (refill is None if is_hurt else last_pause < at)

    def _end(self, bout: Bout) -> list[_End]:
        """The first one, if any. Either the pads never act again, or they pause and health is full once more."""
        fps, paused = self._game.info.fps, np.array(bout.paused)
        ends = [at for at in _refills(bout) if ((paused <= at + fps) & (paused > at - 3 * fps)).sum() > 1]
        if not ends and not bout.ended:
            return []
        at = min(ends, default=len(bout.keys))
        health = bout.health[: at + 1][bout.in_scene[: at + 1]]
        survived = health[:-1][np.diff(health, axis=0) < 0].min(initial=1)
        is_marked = bool(bout.round_over[: at + round(2 * fps)].any())
        return [_End(round(at / fps), float(health.min()), float(survived), is_marked)]


def _check_own_bytes(spec: LibretroSpec) -> None:
    def offsets(*values: RamValue | float | None) -> set[int]:
        return {at for one in values if isinstance(one, RamValue) and not one.mask for at in one.offsets(spec.ram)}

    places = offsets(*(edge for player in spec.players or () for edge in (player.left, player.top)))
    if places & offsets(*(player.health for player in spec.players or ())):
        raise WanToFightError(f"The same byte is read as a `health` and as a `left` or `top`. {_FIX}")


def _refills(bout: Bout) -> list[int]:
    """The frames after which a player's health goes back to where the bout began, or beyond."""
    is_refilled = (np.diff(bout.health, axis=0) > 0) & (bout.health[1:] >= bout.health[0])
    return [int(frame) for frame in np.flatnonzero(is_refilled.any(axis=1))]
