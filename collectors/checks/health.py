"""Checks health by provoking hits: it must fall because of the keys, for the one who is hit, and stay down."""

from itertools import islice

import numpy as np
from numpy.typing import NDArray

from ...episodes.errors import WanToFightError
from ...episodes.game import Game
from ...episodes.keys import PLAYERS, ROW
from ..bots.sparring import spar

_BOUT_SECONDS, _USUAL_BOUTS, _MOST_BOUTS, _SETTLE_ROWS, _ENOUGH_FALLS = 45, 3, 9, 30, 3
_SPARRERS = ((0,), (1,), (0, 1))
_FIX = "Correct `health` in the game file, or take it out; `wantofight discover --check` proposes how."


def check_health(game: Game) -> str:
    game.reset()
    if not game.telemetry.players or any(fighter.health is None for fighter in game.telemetry.players):
        return "not checked: the game gives no health"
    # By who spars and whose health it is.
    falls, differed = np.zeros((len(_SPARRERS), PLAYERS), int), False
    for bout in range(_MOST_BOUTS):
        health = _bout(game, bout)
        for player in range(PLAYERS):
            _check_stays_down(health[:, player], player)
        # A clock runs down whatever is pressed.
        if np.ptp(health, axis=0).any():
            by_keys = (health != _bout(game, bout, len(health) - 1)).any(axis=0)
            falls[bout % len(_SPARRERS)] += (np.diff(health, axis=0) < 0).sum(axis=0) * by_keys
        differed |= bool((health[:, 0] != health[:, 1]).any())
        dealt, taken = falls[(0, 1), (1, 0)], falls[(0, 1), (0, 1)]
        if (dealt > taken).all():
            return "a hit lowers the health of the one who is hit"
        is_plain = (taken >= 2 * dealt + _ENOUGH_FALLS).all()
        if is_plain or (bout + 1 >= _USUAL_BOUTS and falls.sum(axis=0).all() and not (taken > dealt).all()):
            break
    if not falls.sum(axis=0).all():
        raise WanToFightError(
            f"The keys never lowered player {np.argmin(falls.sum(axis=0)) + 1}'s health in {_MOST_BOUTS} bouts of "
            f"sparring. {_FIX}"
        )
    if not differed:
        raise WanToFightError(f"Both players always have the same health. {_FIX}")
    if (taken > dealt).all():
        raise WanToFightError(f"Against an idle opponent, it is the attacker's health that falls. {_FIX}")
    return "each player's health falls in play and stays down, but sparring did not show who deals the hits"


def _bout(game: Game, bout: int, idle_rows: int | None = None) -> NDArray[np.float64]:
    """Health [rows, players] until a few hits have settled. With `idle_rows`, from the same start with no keys."""
    game.reset(2 * bout)
    sparrers = _SPARRERS[bout % len(_SPARRERS)]
    rows = round(_BOUT_SECONDS * len(sparrers) * game.info.fps)
    sparring = islice(spar(game, sparrers, np.random.default_rng(bout)), rows)
    health, hits, last_row = [[fighter.health for fighter in game.telemetry.players]], list[int](), rows
    for row in sparring if idle_rows is None else np.zeros((idle_rows, *ROW), dtype=bool):
        game.step(row)
        health.append([fighter.health for fighter in game.telemetry.players])
        # With two, it goes on until each has been hit, since points may go to one of them for a long time.
        if not (len(hits) >= _ENOUGH_FALLS and len(set(hits)) >= len(sparrers)):
            hits += [player for player in range(PLAYERS) if health[-1][player] != health[-2][player]]
            last_row = len(health) + 2 * _SETTLE_ROWS
        if idle_rows is None and (len(health) > last_row or game.telemetry.round_over):
            break
    return np.array(health, float)


def _check_stays_down(health: NDArray[np.float64], player: int) -> None:
    """Many bytes stir during a punch. Health rises only for a new round, to where it began or to full."""
    steps = np.diff(health)
    falls, rises = np.flatnonzero(steps < 0), np.flatnonzero(steps > 0)
    undone = sum(health[row + 1 : row + _SETTLE_ROWS].max() >= health[row] for row in falls)
    creeping = sum(health[row + 1] < health[0] or health[0] < health[row + 1] < 1 for row in rises)
    if 2 * undone > len(falls) or creeping > len(falls) + 1:
        raise WanToFightError(f"Player {player + 1}'s health goes up as well as down, from {health[0]:g}. {_FIX}")
