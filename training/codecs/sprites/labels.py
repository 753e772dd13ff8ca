"""What an episode's telemetry says of its fighters, in the sprite codec's terms."""

import zlib
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....episodes.episode import Episode
from ....episodes.frames import Size


class Labels(NamedTuple):
    """Each is [frames, players, ...]."""

    places: NDArray[np.float32]
    """The middle of the foot of the box, in whole pixels. NaN for an episode with no telemetry."""
    sides: NDArray[np.float32]
    actions: NDArray[np.int64]
    """The checksum of the action's name, which a codec can keep among its weights."""
    health: NDArray[np.float32]
    """1 for each step that is left, and -1 for each that is lost."""

    @classmethod
    def of(cls, episode: Episode, size: Size, health_steps: int) -> "Labels":
        boxes, health, actions = episode.fighters()
        boxes = boxes * np.divide(size * 2, episode.header.size * 2, dtype=np.float32)
        sides, (names, numbers) = boxes[..., 2:] - boxes[..., :2], np.unique(actions, return_inverse=True)
        left = np.nan_to_num(health)[..., None] * health_steps > np.arange(health_steps) + 0.5
        return cls(
            np.floor(boxes[..., :2] + sides * np.array([0.5, 1], np.float32)),
            sides,
            np.array([zlib.crc32(name.encode()) for name in names])[numbers.reshape(actions.shape)],
            np.where(left, 1, -1).astype(np.float32),
        )
