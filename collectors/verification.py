"""Proves that a game is frame-locked and wired as its game file says, by pressing keys and watching."""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import product

import numpy as np

from ..episodes.checks import Check, run_checks
from ..episodes.errors import WanToFightError
from ..episodes.frames import Frames
from ..episodes.game import FighterTelemetry, Game
from ..episodes.keys import ATTACK_KEYS, KEY_NAMES, PLAYERS, ROW, Key, Keys
from .bots import bot
from .moves import EVERY_MOVE, random_match

# Even seeds keep the saved sides. Each is followed by another number of idle rows, so that presses fall out of step.
_TRIALS = ((0, 0), (2, 3), (4, 7))
_REPLAY_ROWS, _PRESS_ROWS, _FIGHT_ROWS, _SETTLE_ROWS = 60, 12, 1500, 30
_MOVES = {Key.LEFT: (0, -1), Key.RIGHT: (0, 1), Key.JUMP: (1, -1)}
"""The axis along which a key moves a fighter, and which way."""


def verify(game: Game, reference: Game | None = None) -> list[Check]:
    """`reference` is the same game in process, if `game` is on another back end."""
    trials = _Trials(game, reference)
    checks: dict[str, Callable[[], str]] = {"replay": trials.replay, "keys": trials.keys, "lag": trials.lag}
    return run_checks(checks | {"pads": trials.pads, "positions": trials.positions, "health": trials.health})


def _holding(player: int, key: Key) -> Keys:
    row = np.zeros(ROW, dtype=bool)
    row[player, key] = True
    return row


class _Trials:
    """Each check says what it found, or raises."""

    def __init__(self, game: Game, reference: Game | None) -> None:
        self._game, self._reference = game, reference
        self._states = []
        for seed, rows in _TRIALS:
            game.render(game.reset(seed).state, np.zeros((rows, *ROW), dtype=bool))
            self._states.append(game.save_state())
        self._has_telemetry = bool(game.telemetry.players)

    def replay(self) -> str:
        random = np.random.default_rng(0)
        keys = random_match(_REPLAY_ROWS, EVERY_MOVE, random)
        start = self._game.reset(1)
        played = np.stack([start.frame, *map(self._game.step, keys)])
        for name, game in (("replay", self._game), ("replay in process", self._reference)):
            if game and (wrong := np.flatnonzero((game.render(start.state, keys) != played).any(axis=(1, 2, 3)))).size:
                raise WanToFightError(
                    f"A {name} of the same keys differs in {wrong.size} frames, from frame {wrong[0]}. Let `boot` run "
                    "longer, turn off core options that depend on the clock, and close programs that load the machine."
                )
        return f"{_REPLAY_ROWS} frames replay exactly"

    def keys(self) -> str:
        live = {(player, key) for _, player, key in self._effects}
        if dead := [place for place in product(range(PLAYERS), self._game.keys) if place not in live]:
            names = ", ".join(f"p{player + 1}_{KEY_NAMES[key]}" for player, key in dead)
            raise WanToFightError(
                f"No effect from {names}. Check `buttons`, and that the start has two people playing."
            )
        return f"each of {len(live)} keys changes the picture"

    def lag(self) -> str:
        soonest: dict[tuple[int, int], int] = {}
        for (trial, player, _), (lag, _) in self._effects.items():
            soonest[trial, player] = min(lag, soonest.get((trial, player), lag))
        lags = sorted(set(soonest.values()))
        if len(lags) != 1:
            raise WanToFightError(f"Keys show after {lags} frames, where a frame-locked game has one lag.")
        if lags != [self._game.lag]:
            raise WanToFightError(
                f"Keys show {lags[0]} frames late, and the game file says `lag: {self._game.lag}`. If this game never "
                f"passed on `backend: libretro`, write `lag: {lags[0]}`. Otherwise frames and keys have shifted."
            )
        return f"keys always show {lags[0]} frames after the one that their row produces"

    def pads(self) -> str:
        """Where a player's attacks change the picture. With no telemetry, player 1 must start on the left."""
        votes = []
        for (trial, player, key), (_, place) in self._effects.items():
            if key in ATTACK_KEYS and (trial, 1 - player, key) in self._effects:
                fighters = self._fighters(trial, None, 0)
                apart = np.subtract(fighters[1 - player].centre, fighters[player].centre) if fighters else None
                other = self._effects[trial, 1 - player, key][1]
                votes.append(np.dot(other - place, (1 - 2 * player, 0) if apart is None else apart) > 0)
        if 2 * sum(votes) <= len(votes):
            raise WanToFightError(
                "A player's attacks do not show on that player's side, so the pads seem swapped. Unplug other "
                "gamepads, and check the order of `players`, or without it that player 1 starts on the left."
            )
        return "each player's keys act on that player's fighter"

    def positions(self) -> str:
        if not self._has_telemetry:
            return "not checked: the game has no telemetry"
        for player, (key, (axis, way)) in product(range(PLAYERS), _MOVES.items()):
            moved = [way * self._shift(trial, player, key)[axis] for trial in range(len(self._states))]
            if key in self._game.keys and not (max(moved) > 0 and min(moved) >= 0):
                raise WanToFightError(
                    f"p{player + 1}_{KEY_NAMES[key]} moved that player's box by {np.round(moved, 1).tolist()} pixels "
                    f"in its direction. Correct `{('left', 'top')[axis]}` of player {player + 1} in the game file."
                )
        for player in range(PLAYERS):
            if not any(self._box_holds_attack(player)):
                raise WanToFightError(
                    f"Player {player + 1}'s box is not where that player's attacks show. Correct the `offset` and "
                    "`minus` of its `left` and `top`."
                )
        return "boxes lie on the fighters and follow their keys"

    def health(self) -> str:
        fighters = self._fighters(0, None, 0)
        if not fighters or any(fighter.health is None for fighter in fighters):
            return "not checked: the game gives no health"
        for player in range(PLAYERS):
            before = [fighter.health for fighter in self._fighters(0, None, 0)]
            attacker, row = bot(self._game, player, np.random.default_rng(player)), np.zeros(ROW, dtype=bool)
            for _ in range(_FIGHT_ROWS):
                row[player] = next(attacker)
                self._game.step(row)
                if [fighter.health for fighter in self._game.telemetry.players] != before:
                    break
            # Many bytes stir during a punch. Health stays down.
            for _ in range(_SETTLE_ROWS):
                self._game.step(np.zeros(ROW, dtype=bool))
            after = [fighter.health for fighter in self._game.telemetry.players]
            if after[player] != before[player] or not (after[1 - player] or 0) < (before[1 - player] or 0):
                raise WanToFightError(
                    f"Player {player + 1} attacked an idle opponent, and health went from {before} to {after}. "
                    "Correct `health` in the game file."
                )
        return "a hit lowers the health of the one who is hit"

    @cached_property
    def _effects(self) -> dict[tuple[int, int, Key], tuple[int, Frames]]:
        """By trial, player and key: how many frames late it first changes the picture, and the (x, y) where."""
        effects = {}
        for trial, state in enumerate(self._states):
            idle = self._game.render(state, np.zeros((_PRESS_ROWS, *ROW), dtype=bool))[1:]
            for player, key in product(range(PLAYERS), self._game.keys):
                self._game.reset(state=state)
                for lag, frame in enumerate(idle):
                    if len(changed := np.argwhere((self._game.step(_holding(player, key)) != frame).any(axis=-1))):
                        effects[trial, player, key] = lag, np.median(changed, axis=0)[::-1]
                        break
        return effects

    def _fighters(self, trial: int, row: Keys | None, rows: int) -> tuple[FighterTelemetry, ...]:
        self._game.reset(state=self._states[trial])
        for _ in range(rows):
            self._game.step(np.zeros(ROW, dtype=bool) if row is None else row)
        return self._game.telemetry.players

    def _shift(self, trial: int, player: int, key: Key) -> list[float]:
        rows = self._game.lag + _PRESS_ROWS // 2
        held, idle = (self._fighters(trial, row, rows)[player].centre for row in (_holding(player, key), None))
        return [one - other for one, other in zip(held, idle, strict=True)]

    def _box_holds_attack(self, player: int) -> Iterator[bool]:
        """A limb reaches out of its box, so the box is made half as large again on each side."""
        for (trial, own, key), (_, place) in self._effects.items():
            if own == player and key in ATTACK_KEYS:
                fighter = self._fighters(trial, None, 0)[player]
                yield bool((np.abs(place - fighter.centre) <= np.subtract(fighter.box[2:], fighter.box[:2])).all())
