"""Finds the variables that say where each player's sprite is, the camera, and the box that fits the sprite."""

from collections.abc import Sequence
from functools import cache, partial
from itertools import product

import numpy as np
from numpy.typing import NDArray

from ...episodes.game import Bookmark
from ...episodes.keys import ROW
from ..checks.reactions import scatter
from ..libretro.ram import RamLayout
from ..libretro.spec import PlayerSpec
from .findings import Fields, Finding, sure_if
from .lines import Axis, best_lines
from .rig import Rig
from .survey import Boxes, Track, overlap
from .variables import Bytes, Variable, memories, read_all, variables_in

LEAST_SHARE = 0.7
_FEWEST_SIGHTINGS, _MOST_PUSHED, _FEWEST_PLACES, _POKE_ROWS, _POKED_STATES = 12, 48, 12, 2, 4
_SURE_SHARE, _CLOSE_OVERLAP, _FITTED_SHARE = 0.9, 0.5, 2 / 3


def find_positions(rig: Rig, tracks: Sequence[Track], pushes: Bytes) -> list[Finding]:
    """Fitted on the first part of the tour, and judged on the rest."""
    if min(len(track.boxes) for track in tracks) < _FEWEST_SIGHTINGS:
        return [Finding("players", "not found", "a pad seldom changed one patch of the picture")]
    is_fitted = [np.arange(len(track.boxes)) < _FITTED_SHARE * len(track.boxes) for track in tracks]
    fitted, layout = [track[chosen] for track, chosen in zip(tracks, is_fitted, strict=True)], rig.spec.ram
    variables = variables_in(np.vstack([track.memory for track in fitted]), rig.ram_bytes, layout)
    is_copy = cache(partial(_is_copy, rig, [rig.bookmark() for _ in scatter(rig, _POKED_STATES, _POKED_STATES, 6)]))

    def axes(index: int) -> list[Axis]:
        pushed = (_pushed(variables, track, pushes[:, :, index], pad) for pad, track in enumerate(fitted))
        return [Axis(track, index, variables, own) for track, own in zip(fitted, pushed, strict=True)]

    across, down = (best_lines(axes(index), is_copy, rig.size[index]) for index in (0, 1))
    players, held_out = list[Fields](), []
    for track, chosen, *lines in zip(tracks, is_fitted, across, down, strict=True):
        centres = np.stack([line.predict(track.memory[chosen]) for line in lines], axis=1)
        left, top, right, bottom = _fit_box(track.boxes[chosen] - np.tile(centres, 2))
        corner = {"left": lines[0].fields(layout, left), "top": lines[1].fields(layout, top)}
        players.append(corner | {"size": [right - left, bottom - top]})
        held_out.append(judge_boxes(PlayerSpec(**players[-1]), track[~chosen], layout))
    on, close, counts = zip(*held_out, strict=True)
    evidence = (
        f"in {counts[0]} and {counts[1]} sightings that they were not fitted on, the boxes hold the middle of the "
        f"sprite in {on[0]:.0%} and {on[1]:.0%}, and fit its outline in {close[0]:.0%} and {close[1]:.0%}"
    )
    if min(on) < LEAST_SHARE or not all(any(PlayerSpec(**player).values()) for player in players):
        return [Finding("players", "not found", f"at best, {evidence}")]
    # A cursor in a menu follows a pad too, but has few places to be in.
    roams = all(len(np.unique(track.centres // 4, axis=0)) >= _FEWEST_PLACES for track in tracks)
    confidence = sure_if(roams and min(close) >= _SURE_SHARE and min(counts) >= 2 * _FEWEST_SIGHTINGS)
    cameras = [lines[0].camera.fields(layout)["address"] for lines in (across, down) if lines[0].camera]
    camera = Finding("camera", "not found", "the boxes fit as well without one")
    if cameras:
        camera = Finding("camera", confidence, f"both players are drawn relative to {' and '.join(map(hex, cameras))}")
    return [Finding("players", confidence, evidence, {"players": players}), camera]


def _pushed(variables: Sequence[Variable], track: Track, pushes: Bytes, pad: int) -> list[Variable]:
    """Those that go one way under a pad's keys more steadily than under the other's, and are not mere flags."""
    values = read_all(variables, pushes.reshape(-1, pushes.shape[-1])).reshape(*pushes.shape[:-1], -1)
    steady = np.abs(np.sign(values[:, :, 1] - values[:, :, 0]).sum(axis=0))
    places = (np.diff(np.sort(read_all(variables, track.memory), axis=0), axis=0) != 0).sum(axis=0)
    scores = (steady[pad] - steady[1 - pad]) * (places > min(_FEWEST_PLACES, len(track.boxes) // 4))
    return [variables[at] for at in np.argsort(-scores, kind="stable")[:_MOST_PUSHED] if scores[at] > 0]


def _is_copy(rig: Rig, states: Sequence[Bookmark], variable: Variable) -> bool:
    """Whether the game at once overwrites what is put there, or it is not in RAM at all."""

    def after(state: Bookmark, flipped: int) -> int:
        state()
        rig.poke(variable, rig.peek(variable) ^ flipped)
        for _ in range(_POKE_ROWS):
            rig.step(np.zeros(ROW, dtype=bool))
        return rig.peek(variable)

    return variable.offsets[0] < 0 or all(after(state, 0) == after(state, 4) for state in states)


def _fit_box(sprites: Boxes) -> list[int]:
    """The one box that is right for the most of `sprites`, and then the closest to them."""
    box = np.median(sprites, axis=0).round()
    for _, edge in product(range(3), range(4)):
        reach = (box[2:] - box[:2])[edge % 2] // 3
        tried = box + np.outer(np.arange(-reach, reach + 1), np.arange(4) == edge)
        overlaps = overlap(tried[:, None], sprites)
        scores = 10 * overlaps.clip(0.45, 0.6) + overlaps + 2 * _holds_middle(tried[:, None], sprites)
        box = tried[scores.sum(axis=1).argmax()]
    return [int(edge) for edge in box]


def _holds_middle(boxes: Boxes, sprites: Boxes) -> NDArray[np.bool_]:
    middles = (sprites[..., :2] + sprites[..., 2:]) / 2
    return np.asarray(((boxes[..., :2] <= middles) & (middles <= boxes[..., 2:])).all(axis=-1))


def boxes_of(player: PlayerSpec, memory: Bytes, layout: RamLayout) -> NDArray[np.float64]:
    return np.array([player.box(layout, one) for one in memories(memory, player.values(), layout)]).reshape(-1, 4)


def judge_boxes(player: PlayerSpec, track: Track, layout: RamLayout) -> tuple[float, float, int]:
    """The shares of the sightings whose middle the box holds and whose outline it fits, and their number.

    A box has one size, so on a sprite that changes shape it may be in the right place and still fit badly.
    """
    boxes = boxes_of(player, track.memory, layout)
    holds = _holds_middle(boxes, track.boxes)
    return float(holds.mean()), float(np.mean(overlap(boxes, track.boxes) >= _CLOSE_OVERLAP)), len(boxes)
