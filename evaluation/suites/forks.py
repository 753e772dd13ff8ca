"""Forks of the real game: play on from one state with different keys, and see which pixels answer."""

from typing import NamedTuple

import cv2
import numpy as np

from ...episodes.forbidden import KeyFilter
from ...episodes.frames import Frames
from ...episodes.game import Game
from ...episodes.keys import ROW, Key, Keys
from ...episodes.scene import Scene
from .tracks import Flags

LEAST_CHANGE = 24
"""A pixel has changed if one of its channels has moved by more."""


class Fork(NamedTuple):
    keys: Keys
    frames: Frames
    """[T + 1, H, W, 3]."""
    end: bytes | None
    """The state that it leaves, or None if the round ended on the way."""


def fork(game: Game, state: bytes, keys: Keys) -> Fork:
    keys = np.stack(list(map(KeyFilter(game.forbidden), keys)))
    frames, ended = [game.reset(state=state).frame], False
    for row in keys:
        frames.append(game.step(row))
        ended |= game.telemetry.round_over
    if game.has_menus and not ended:
        (scene := Scene(frames[0])).see(frames[-1])
        ended = scene.frames_away > 0
    return Fork(keys, np.stack(frames), None if ended else game.save_state())


def held(rows: int, player: int = 0, key: Key | None = None) -> Keys:
    """[rows, players, 8] in which one player holds one key, or nobody holds any."""
    keys = np.zeros((rows, *ROW), bool)
    if key is not None:
        keys[:, player, key] = True
    return keys


def changed(frames: Frames, other: Frames) -> Flags:
    """[..., H, W] for frames [..., H, W, 3]."""
    far = np.maximum(frames, other) - np.minimum(frames, other) > LEAST_CHANGE
    return np.asarray(far[..., 0] | far[..., 1] | far[..., 2])


def grown(pixels: Flags, gap: int) -> Flags:
    """`pixels` [H, W], widened until they close gaps of `gap` pixels."""
    return np.asarray(cv2.dilate(pixels.view(np.uint8), np.ones((gap + 1,) * 2, np.uint8)), bool)


def regions(pixels: Flags, gap: int) -> list[Flags]:
    """`pixels` [H, W] in groups that are more than `gap` pixels apart."""
    count, labels = cv2.connectedComponents(grown(pixels, gap).view(np.uint8))
    return [pixels & (labels == label) for label in range(1, count)]
