"""Samples random play: where each pad's sprite is on the screen, beside the memory of that frame."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ...episodes.frames import Frames
from ...episodes.game import Box
from ...episodes.keys import PLAYERS, Key
from ..checks.reactions import Moment, Sighting, bounds, differing, holding, scatter
from .rig import Bytes, Rig

Boxes = NDArray[np.float64]
"""[..., 4]: left, top, right and bottom."""
_A_ROUND, _PUSHED_ONE_IN, _PUSH_ROWS, _PLATE_FRAMES = 60, 5, 6, 60
_SAME_SPRITE, _MOST_DRAWN = 0.6, 0.05
_OPPOSITES = ((Key.LEFT, Key.RIGHT), (Key.JUMP, Key.CROUCH))


@dataclass(frozen=True)
class Track:
    """One player's sightings."""

    boxes: Boxes
    reaches: Boxes
    """Of all the pixels that the pad changed, those that the sprite would have moved onto included."""
    memory: Bytes
    """[sightings, bytes]."""
    frames: list[Frames] = field(repr=False)
    pushed: NDArray[np.float64]
    """[axes, bytes]: how steadily a byte goes one way under this pad's keys for that axis, less under the other's."""


def survey(rig: Rig, count: int, keep_going: Callable[[float], bool], seed: int = 4) -> list[Track]:
    """`keep_going` is told what share is done."""
    seen: list[list[tuple[Sighting, Bytes, Frames]]] = [[] for _ in range(PLAYERS)]
    pushes = np.zeros((PLAYERS, len(_OPPOSITES), len(rig.memory())))
    memories: list[Bytes] = []
    for index, _ in enumerate(scatter(rig, count, _A_ROUND, seed)):
        memories.clear()
        moment = Moment(rig, lambda: memories.append(rig.memory()))
        for player in range(PLAYERS):
            if sprite := moment.sighting(player):
                seen[player].append((sprite, memories[sprite.row], moment.frames[sprite.row]))
            if not index % _PUSHED_ONE_IN:
                pushes[player] += [_push(rig, moment, player, keys) for keys in _OPPOSITES]
        if not keep_going((index + 1) / count):
            break
    steady = np.abs(pushes) - np.abs(pushes[::-1])
    frames = [frame for sightings in seen for _, _, frame in sightings]
    plate = (
        np.median(frames[:: len(frames) // _PLATE_FRAMES + 1], axis=0).astype(np.uint8)
        if frames
        else np.zeros(0, np.uint8)
    )
    return [
        Track(
            np.array([_trimmed(sprite, frame, plate) for sprite, _, frame in sightings], float).reshape(-1, 4),
            np.array([sprite.reach for sprite, _, _ in sightings], float).reshape(-1, 4),
            np.array([memory for _, memory, _ in sightings], np.uint8).reshape(len(sightings), pushes.shape[-1]),
            [frame for _, _, frame in sightings],
            steady[player],
        )
        for player, sightings in enumerate(seen)
    ]


def _trimmed(sprite: Sighting, frame: Frames, plate: Frames) -> Box:
    """Without the background that the sprite would have moved onto. `plate` is the stage, if that stands still."""
    import cv2

    drawn = differing(frame, plate)
    shapes = cv2.connectedComponents(drawn.view(np.uint8))[1]
    whole = np.isin(shapes, np.unique(shapes[sprite.changed & drawn]))
    # The shapes that were touched are the sprite, unless they run on into another or into a stage that scrolls.
    grown = np.array(bounds(whole | sprite.changed), float)
    is_sprite = 5 * whole.sum() > sprite.changed.sum() and overlap(grown, np.array(sprite.reach, float)) > _SAME_SPRITE
    if is_sprite and drawn.mean() < _MOST_DRAWN:
        return bounds(whole)
    left, top, right, bottom = map(int, sprite.box)
    changed = np.zeros_like(sprite.changed)
    changed[top:bottom, left:right] = sprite.changed[top:bottom, left:right]
    drawn &= changed
    return bounds(drawn) if 5 * drawn.sum() > changed.sum() else sprite.box


def _push(rig: Rig, moment: Moment, player: int, keys: tuple[Key, Key]) -> NDArray[np.int8]:
    ends = []
    for key in keys:
        list(moment.hold(holding(player, key), _PUSH_ROWS))
        ends.append(rig.memory())
    return np.sign((ends[1] - ends[0]).view(np.int8))


def overlap(one: Boxes, other: Boxes) -> NDArray[np.float64]:
    """Intersection over union."""
    sides = np.minimum(one[..., 2:], other[..., 2:]) - np.maximum(one[..., :2], other[..., :2])
    shared = sides.clip(0).prod(axis=-1)
    areas = sum((box[..., 2:] - box[..., :2]).prod(axis=-1) for box in (one, other))
    return np.asarray(shared / (areas - shared))
