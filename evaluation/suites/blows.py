"""Finds blows that land, a near miss for each, and the displays that tell them apart, from pixels alone.

A display is where a blow leaves a lasting change, that the same steps without the attack do not make, and where little
changes while nobody attacks. That leaves out fighters, sparks, scenery that scrolls and clocks.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ...collectors.bots.moves import wander
from ...episodes.game import Game, Start
from ...episodes.keys import ATTACK_KEYS, PLAYERS, Key, Keys
from ..protocols.pixels import squared_error
from .forks import Fork, changed, fork, grown, held, regions
from .tracks import Flags, Numbers

BLOW_ROWS, _STEP_ROWS, _SWING_ROW = 40, 12, 14
_LOOK_ROWS, _SETTLE_ROWS, _LONGEST_APPROACH, _PEACE_ROWS = 6, 8, 32, 160
_RESTLESS, _LASTING = 0.02, 0.9
"""The most of a peace for which a display's pixel may change, and the least of the aftermath that it must last."""
_GRAZE = 0.02
"""A swing that changes the displays by more than this share of the hit's change is no miss."""
_LEAST_USE = 0.1
"""The share of blows that must change a region, or it is a stray."""
_BLOWS_A_ROUND, _FAILURES_A_ROUND, _ROUNDS_A_BLOW, _FIRST_ROUNDS = 5, 6, 2, 8
_FEW_PLANS, _REPEATS, _BARREN_SEARCHES = 6, 0.7, 2
_SLANTS = (None, None, None, Key.RIGHT, Key.RIGHT, Key.CROUCH, Key.JUMP)
"""What is held with an attack, since some games strike only with a direction. Right stands for forward."""


class Blow(NamedTuple):
    """One attack, pressed in the same row after two different walks from one start."""

    start: Start
    hit: Fork
    miss: Fork
    shown: Flags
    """[H, W]: the display's pixels that the hit changes and the miss does not."""


def find_blows(game: Game, count: int, random: Generator) -> tuple[list[Blow], Flags]:
    """Up to `count` of them, by each player in turn, and the displays [H, W]."""
    blows: list[Blow] = []
    # In a game that strikes with directions alone, a peace can score. That search then distrusts the display.
    barren = 0
    while len(blows) < count and barren < _BARREN_SEARCHES:
        found = _search(game, count - len(blows), random)
        blows, barren = blows + found, barren + (not found)
    return blows[:count], np.any([np.zeros(game.size[::-1], bool), *(blow.shown for blow in blows)], axis=0)


def _search(game: Game, count: int, random: Generator) -> list[Blow]:
    search, rounds = _Search(game, random), 0
    while len(blows := search.confirmed()) < count and rounds < _FIRST_ROUNDS + _ROUNDS_A_BLOW * len(blows):
        search.play_round(count - len(blows))
        rounds += 1
    return blows


class _Plan(NamedTuple):
    gap: Numbers
    """Between the fighters before the steps, in pixels across and down."""
    steps: int
    attack: Key
    slant: Key | None
    rows: int

    def keys(self, player: int, toward: Key, steps: int) -> Keys:
        """Fewer `steps` than none are steps back."""
        keys, slant = held(BLOW_ROWS), toward if self.slant == Key.RIGHT else self.slant
        keys[: abs(steps), player, toward if steps > 0 else Key.LEFT + Key.RIGHT - toward] = True
        keys[_SWING_ROW:][: self.rows] = held(self.rows, player, self.attack) | held(self.rows, player, slant)
        return keys


class _Search:
    def __init__(self, game: Game, random: Generator) -> None:
        self._game, self._random = game, random
        self._attacks = [key for key in game.keys if key in ATTACK_KEYS]
        self._blows: list[Blow] = []
        self._unrest: list[Numbers] = []
        self._fighters = np.zeros(game.size[::-1], bool)
        """Where a fighter has been seen."""
        self._landed: list[_Plan] = []
        self._speed = game.size[0] / 40
        """The pixels a row by which they last closed in."""

    @property
    def _calm(self) -> Flags:
        return np.asarray((np.mean(self._unrest, axis=0) <= _RESTLESS) & ~self._fighters)

    def confirmed(self) -> list[Blow]:
        """Those that still show on a display, given all that has been seen since."""
        if not self._blows:
            return []
        shown = np.array([blow.shown for blow in self._blows]) & self._calm
        for region in regions(np.asarray(shown.any(axis=0)), self._game.size[0] // 32):
            if shown[:, region].any(axis=1).mean() < _LEAST_USE:
                shown &= ~region
        displays = shown.any(axis=0)

        def change(swing: Fork) -> float:
            return squared_error(swing.frames[-1, displays], swing.frames[0, displays])

        blows = (blow._replace(shown=pixels) for blow, pixels in zip(self._blows, shown, strict=True))
        return [blow for blow in blows if blow.shown.any() and change(blow.miss) <= _GRAZE * change(blow.hit)]

    def play_round(self, wanted: int) -> None:
        state: bytes | None = (start := self._game.reset(int(self._random.integers(2**62)))).state
        self._watch_peace(start)
        goal, failures = len(self._blows) + min(wanted, _BLOWS_A_ROUND), 0
        while state is not None and self._attacks and len(self._blows) < goal and failures < _FAILURES_A_ROUND:
            found, state = self._attempt(state)
            failures = 0 if found else failures + 1

    def _watch_peace(self, start: Start) -> None:
        """From a fresh start, where there is no damage that a new life or round could take back."""
        keys = np.stack([wander(_PEACE_ROWS, self._random) for _ in range(PLAYERS)], axis=1)
        # Both go one way for a while, which moves a camera.
        keys[_PEACE_ROWS // 2 :] = False
        keys[_PEACE_ROWS // 2 :, :, (Key.LEFT, Key.RIGHT)[len(self._unrest) % 2]] = True
        frames = fork(self._game, start.state, keys).frames
        self._unrest.append(changed(frames[::4], frames[0]).mean(axis=0, dtype=np.float32))

    def _attempt(self, state: bytes) -> tuple[bool, bytes | None]:
        """Whether it found a blow, and the state to go on from."""
        plan, player = self._plan(), len(self._blows) % PLAYERS
        near, offset = self._close_in(state, plan.gap)
        if near is None or offset is None:
            return False, near
        toward = Key.RIGHT if (offset[0] > 0) != player else Key.LEFT
        for steps in (plan.steps, (plan.steps + _STEP_ROWS // 2) % (_STEP_ROWS + 1)):
            hit = fork(self._game, near, plan.keys(player, toward, steps))
            shown, after = self._lasting_change(near, hit)
            if not shown.any():
                continue
            for fewer in self._fewer_steps(steps):
                miss = fork(self._game, near, plan.keys(player, toward, fewer))
                moved = changed(miss.frames[-1], miss.frames[0])
                # A gauge that any swing fills is changed by both.
                if miss.end and (spared := [part for part in regions(shown, 1) if not (part & moved).any()]):
                    self._blows.append(Blow(self._game.reset(state=near), hit, miss, np.any(spared, axis=0)))
                    self._landed.append(plan._replace(gap=np.abs(offset), steps=steps))
                    return True, after
            return False, after
        return False, hit.end

    def _plan(self) -> _Plan:
        """Mostly one that has landed, once a few have. Its attack may be another."""
        random, attack = self._random, Key(self._random.choice(self._attacks))
        if random.random() < min(len(self._landed) / _FEW_PLANS, _REPEATS):
            return self._landed[random.integers(len(self._landed))]._replace(attack=attack)
        gap = (random.uniform((0.05, 0), (0.25, 0.2)) * self._game.size).astype(np.float32)
        slant, rows = _SLANTS[random.integers(len(_SLANTS))], int(random.integers(4, 11))
        return _Plan(gap, int(random.integers(_STEP_ROWS + 1)), attack, slant, rows)

    def _fewer_steps(self, steps: int) -> Iterator[int]:
        while steps > -_STEP_ROWS:
            yield (steps := max(steps - int(self._random.integers(4, _STEP_ROWS)), -_STEP_ROWS))

    def _lasting_change(self, state: bytes, swing: Fork) -> tuple[Flags, bytes | None]:
        """The calm pixels [H, W] that the attack changes for good, and the state once the fighters are up again."""
        first, last = swing.frames[[0, -1]]
        shown = changed(last, first) & self._calm & (swing.end is not None)
        if shown.any():
            unswung = np.concatenate([swing.keys[:_SWING_ROW], held(BLOW_ROWS - _SWING_ROW)])
            shown &= ~changed(fork(self._game, state, unswung).frames[-1], first)
        if swing.end is None or not shown.any():
            return shown, swing.end
        hops = held(4, 0, Key.JUMP) | held(4, 1, Key.JUMP)
        after = fork(self._game, swing.end, np.concatenate([held(40), hops, held(28)]))
        lasts = changed(after.frames[::4], first).mean(axis=0) >= _LASTING
        return shown & lasts & (after.end is not None), after.end

    def _close_in(self, state: bytes, gap: Numbers) -> tuple[bytes | None, Numbers | None]:
        """A state with the fighters at rest and about `gap` apart, and player 2's offset from player 1 in it."""
        if (offset := self._offset(state)) is None:
            return fork(self._game, state, held(2 * _SETTLE_ROWS)).end, None
        # Rows for which player 1 goes right and down, and player 2 the other way.
        rows = (offset - np.copysign(gap, offset)) / self._speed * (1, self._game.overhead)
        rows = rows.clip(-_LONGEST_APPROACH, _LONGEST_APPROACH).round().astype(int)
        if not rows.any():
            return state, offset
        keys = held(np.abs(rows).max() + _SETTLE_ROWS)
        for count, pair in zip(rows, ([Key.RIGHT, Key.LEFT], [Key.CROUCH, Key.JUMP]), strict=True):
            keys[: abs(count), range(PLAYERS), pair if count > 0 else pair[::-1]] = True
        if (near := fork(self._game, state, keys).end) is None or (now := self._offset(near)) is None:
            return near, None
        if abs(rows[0]) > _LOOK_ROWS and (speed := (offset[0] - now[0]) / rows[0]) > 0:
            self._speed = (self._speed + speed) / 2
        return near, now

    def _offset(self, state: bytes) -> Numbers | None:
        """Each fighter is where its player's jump key changes the picture. None if one of them does not answer."""
        still, places = fork(self._game, state, held(_LOOK_ROWS)).frames[-1], []
        for player in range(PLAYERS):
            for key in (Key.JUMP, Key.CROUCH):
                answer = changed(fork(self._game, state, held(_LOOK_ROWS, player, key)).frames[-1], still)
                if answer.any():
                    self._fighters |= grown(answer, self._game.size[0] // 32)
                    places.append(np.median(np.argwhere(answer), axis=0)[::-1])
                    break
            else:
                return None
        return np.asarray(places[1] - places[0], np.float32)
