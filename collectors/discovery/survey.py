"""Tours the stage, and notes where each pad's sprite is on the screen beside the memory of that frame."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ...episodes.frames import Frames
from ...episodes.game import Box
from ...episodes.keys import PLAYERS, Key
from ..checks.reactions import Moment, Sighting, bounds, differing, holding, tour
from .rig import Rig
from .variables import Bytes

Boxes = NDArray[np.float64]
"""[..., 4]: left, top, right and bottom."""
_PUSHED_ONE_IN, _PUSH_ROWS, _PLATE_FRAMES, _SEED = 7, 6, 60, 4
_SAME_SPRITE, _MOST_DRAWN = 0.6, 0.05
_OPPOSITES = ((Key.LEFT, Key.RIGHT), (Key.JUMP, Key.CROUCH))


@dataclass(frozen=True)
class Track:
    """One player's sightings."""

    states: NDArray[np.int64]
    """Which of the tour's states each comes from."""
    boxes: Boxes
    memory: Bytes
    frames: Frames = field(repr=False)

    def __getitem__(self, chosen: NDArray[np.bool_]) -> "Track":
        return Track(self.states[chosen], self.boxes[chosen], self.memory[chosen], self.frames[chosen])

    @property
    def centres(self) -> NDArray[np.float64]:
        return (self.boxes[:, :2] + self.boxes[:, 2:]) / 2


def survey(rig: Rig, count: int, keep_going: Callable[[float], bool]) -> tuple[list[Track], Bytes]:
    """With the memory [trials, pads, axes, 2, bytes] after a pad was held one way and the other along an axis.

    `keep_going` is told what share is done.
    """
    seen: list[list[tuple[int, Sighting, Bytes, Frames]]] = [[] for _ in range(PLAYERS)]
    pushes, memories = [], list[Bytes]()

    def pushed(moment: Moment, player: int, key: Key) -> Bytes:
        list(moment.hold(holding(player, key), _PUSH_ROWS))
        return rig.memory()

    for index, _ in enumerate(tour(rig, count, _SEED)):
        memories.clear()
        moment = Moment(rig, lambda: memories.append(rig.memory()))
        for player in range(PLAYERS):
            if sprite := moment.sighting(player):
                seen[player].append((index, sprite, memories[sprite.row], moment.frames[sprite.row]))
        if not index % _PUSHED_ONE_IN:
            pushes.append(
                [[[pushed(moment, pad, key) for key in keys] for keys in _OPPOSITES] for pad in range(PLAYERS)]
            )
        if not keep_going((index + 1) / count):
            break
    frames = [frame for sightings in seen for *_, frame in sightings] or moment.frames
    plate = np.median(frames[:: len(frames) // _PLATE_FRAMES + 1], axis=0).astype(np.uint8)
    return [
        Track(
            np.array([index for index, *_ in sightings], int),
            np.array([_trimmed(sprite, frame, plate) for _, sprite, _, frame in sightings], float).reshape(-1, 4),
            np.array([memory for _, _, memory, _ in sightings], np.uint8).reshape(len(sightings), len(memories[0])),
            np.array([frame for *_, frame in sightings], np.uint8),
        )
        for sightings in seen
    ], np.array(pushes)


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


def overlap(one: Boxes, other: Boxes) -> NDArray[np.float64]:
    """Intersection over union."""
    sides = np.minimum(one[..., 2:], other[..., 2:]) - np.maximum(one[..., :2], other[..., :2])
    shared = sides.clip(0).prod(axis=-1)
    areas = sum((box[..., 2:] - box[..., :2]).prod(axis=-1) for box in (one, other))
    return np.asarray(shared / (areas - shared))
