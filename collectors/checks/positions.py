"""Checks that each player's box lies on the sprite that the pad moves, and moves with it along both axes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ...episodes.errors import WanToFightError
from ...episodes.game import Game
from ...episodes.keys import ATTACK_KEYS, PLAYERS
from .reactions import REACTION_ROWS, TOUR_STATES, Moment, holding, tour

_EDGES = ("left", "top")
_FIX = "Correct that in the game file; `wantofight discover --check` proposes how."
_LEAST_ON_SPRITE, _LEAST_CORRELATION, _SLACK = 0.75, 0.5, 0.25
_STRIPS, _FEWEST_IN_STRIP, _TOUR_SEED = 5, 4, 9


def check_positions(moments: Sequence[Moment]) -> str:
    if not moments[0].telemetry[0].players:
        return "not checked: the game has no telemetry"
    shifts = np.array([[_shifts(moment, pad, index) for pad in range(PLAYERS)] for index, moment in enumerate(moments)])
    for player in range(PLAYERS):
        _check_player(moments, player, shifts[:, player, player], shifts[:, 1 - player, player])
    return "boxes lie on the sprites and move with them"


def check_walls(game: Game) -> str:
    """A box that is right in the middle of the screen may be wrong at its edge, or once the stage has scrolled."""
    if not game.telemetry.players:
        return "not checked: the game has no telemetry"
    seen: list[list[tuple[float, bool]]] = [[] for _ in range(PLAYERS)]
    for _ in tour(game, TOUR_STATES, _TOUR_SEED):
        moment = Moment(game)
        for player, sightings in enumerate(seen):
            if sprite := moment.sighting(player):
                box, reach = np.array(moment.telemetry[sprite.row].players[player].box), np.array(sprite.reach)
                shared = np.minimum(box[2:], reach[2:]) - np.maximum(box[:2], reach[:2])
                is_on = (shared >= _SLACK * np.minimum(box[2:] - box[:2], reach[2:] - reach[:2])).all()
                sightings.append(((reach[0] + reach[2]) / 2, bool(is_on)))
    for player, sightings in enumerate(seen):
        places, hits = np.reshape(sightings, (-1, 2)).T
        strips = places * _STRIPS // game.size[0]
        for chosen, least in [(strips >= 0, _LEAST_ON_SPRITE), *((strips == one, 0.5) for one in range(_STRIPS))]:
            part, among = hits[chosen], places[chosen]
            if len(part) >= _FEWEST_IN_STRIP and part.mean() < least:
                raise WanToFightError(
                    f"From {among.min():.0f} to {among.max():.0f} pixels across, player {player + 1}'s box is on the "
                    f"sprite that the pad moves in only {part.mean():.0%} of {len(part)} trials. {_FIX}"
                )
    return "boxes stay on the sprites as the fighters walk to each wall and past each other"


def _shifts(moment: Moment, pad: int, turn: int) -> NDArray[np.float64]:
    """How far [players, axes] the boxes get from their idle course, while `pad` holds keys that take turns."""
    directions = [key for key in moment.game.keys if key not in ATTACK_KEYS]
    # A ship turns with one key and moves with another, and a bird rises with an attack key.
    groups = [directions[turn % 2 :: 2][turn // 2 % 2 :][:1], directions[1 - turn % 2 :: 2][turn // 4 % 2 :][:1]]
    keys = [*groups[0], *groups[1], *([key for key in moment.game.keys if key in ATTACK_KEYS][:1] * (turn % 3 == 2))]
    shifts = np.zeros((PLAYERS, 2))
    for _, idle in zip(moment.hold(holding(pad, *keys), REACTION_ROWS), moment.telemetry, strict=True):
        held, still = ([fighter.centre for fighter in state.players] for state in (moment.game.telemetry, idle))
        shifts = np.maximum(shifts, np.abs(np.subtract(held, still)))
    return shifts


def _check_player(
    moments: Sequence[Moment], player: int, by_pad: NDArray[np.float64], by_other: NDArray[np.float64]
) -> None:
    """`by_pad` and `by_other` [moments, axes] are the box's shifts under this player's pad and under the other's."""
    seen = [(index, moment, sprite) for index, moment in enumerate(moments) if (sprite := moment.sighting(player))]
    # In a team, the pad is not always on the sprite that the box follows.
    driven = [entry for entry in seen if by_pad[entry[0]].any()]
    if not (seen := driven if 3 * len(driven) >= len(seen) else seen):
        raise WanToFightError(f"Player {player + 1}'s pad moves nothing. Check that the start has two people playing.")
    sprites = np.array([sprite.reach for _, _, sprite in seen], float).reshape(-1, 2, 2)
    boxes = np.array([moment.telemetry[sprite.row].players[player].box for _, moment, sprite in seen]).reshape(-1, 2, 2)
    size = np.median(boxes[:, 1] - boxes[:, 0], axis=0)
    gaps = np.maximum(sprites[:, 0] - boxes[:, 1], boxes[:, 0] - sprites[:, 1])
    for axis, edge in enumerate(_EDGES):
        sprite_at, box_at = sprites[..., axis].mean(axis=1), boxes[..., axis].mean(axis=1)
        # Crouching and punching move a sprite's centre, and not both of its edges.
        travels = min(np.subtract(*np.percentile(sprites[..., axis], (85, 15), axis=0))) > max(size[axis] / 2, 4)
        fault = None
        if (on_sprite := np.mean(gaps[:, axis] < _SLACK * size[axis] * (not travels))) < _LEAST_ON_SPRITE:
            fault = f"is on the sprite that the pad moves in only {on_sprite:.0%} of {len(seen)} trials"
        elif np.count_nonzero(by_other[:, axis]) > 1.5 * np.count_nonzero(by_pad[:, axis]) + 2:
            fault = "follows the other pad"
        elif travels and _correlation(sprite_at, box_at) < _LEAST_CORRELATION:
            fault = "does not move with the sprite that the pad moves"
        if fault:
            raise WanToFightError(f"By its `{edge}`, player {player + 1}'s box {fault}. {_FIX}")


def _correlation(one: NDArray[np.float64], other: NDArray[np.float64]) -> float:
    """Of the ranks, so that a sprite that wraps round the screen does little harm."""
    if not (np.ptp(one) and np.ptp(other)):
        return 0
    return float(np.ravel(np.corrcoef([np.sort(values).searchsorted(values) for values in (one, other)]))[1])
