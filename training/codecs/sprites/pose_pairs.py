"""Pairs of frames with their telemetry, for the sprite codec. A rare pose is drawn more often than it occurs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ....episodes.episode import Episode
from ....episodes.errors import WanToFightError
from ....episodes.frames import Size
from ....episodes.header import Split
from ....episodes.keys import PLAYERS
from ....models.codecs.sprites.config import SpriteConfig
from ....models.identity import players_of
from ...rng import BatchRng
from .labels import Labels

_UNCHANGED_WEIGHT = 0.15


class Pairs(NamedTuple):
    """Two frames in a row, with their `Labels`. All but `identities` are [B, 2, ...]."""

    frames: Tensor
    identities: Tensor
    places: Tensor
    actions: Tensor
    health: Tensor


class PosePairs:
    def __init__(
        self, episodes: Sequence[Episode], identities: dict[str, Tensor], config: SpriteConfig, size: Size
    ) -> None:
        self._episodes, self._identities, self._size = episodes, identities, size
        labels = (Labels.of(episode, size, config.health_steps) for episode in episodes)
        self._places, sides, actions, self._health = map(np.concatenate, zip(*labels, strict=True))
        self.action_names, numbers = np.unique(actions, return_inverse=True)
        self._actions = numbers.reshape(actions.shape)
        _check(sides, len(self.action_names), config)

        lengths = [episode.header.frames for episode in episodes]
        self._owners, self._firsts = np.repeat(np.arange(len(episodes)), lengths), np.cumsum([0, *lengths])
        # A pose is told by its action and the height of its box. The width is cut short by the screen's edge.
        poses = self._actions * (size[1] + 1) + sides[..., 1].round().astype(int)
        changed = (poses[1:] != poses[:-1]).any(axis=1) | (np.abs(np.diff(sides[..., 0], axis=0)) > 1).any(axis=1)
        weights = np.where(changed, 1, _UNCHANGED_WEIGHT)
        rarity = (np.bincount(poses[1:].ravel(), weights.repeat(PLAYERS))[poses[1:]] ** -0.75).max(axis=1)
        weights *= rarity * (np.diff(self._owners) == 0)
        splits = np.array([episode.header.split for episode in episodes])[self._owners[1:]]
        self._odds = {split: np.cumsum(weights * (splits == split)) for split in set(splits.tolist())}

    def sample(self, rng: BatchRng, split: Split) -> Pairs:
        odds = self._odds[split]
        rows = np.searchsorted(odds, np.array([random.random() for random in rng.samples]) * odds[-1], side="right")
        episodes = [self._episodes[owner] for owner in self._owners[rows]]
        starts = rows - self._firsts[self._owners[rows]]
        frames = [episode.frames(start, start + 2, self._size) for episode, start in zip(episodes, starts, strict=True)]
        identities = [players_of(episode.header.identities, self._identities) for episode in episodes]
        labels = (
            torch.from_numpy(part[rows[:, None] + [0, 1]]) for part in (self._places, self._actions, self._health)
        )
        parts = torch.from_numpy(np.stack(frames)), torch.stack(identities), *labels
        return Pairs(*(part.to(rng.device) for part in parts))


def _check(sides: NDArray[np.float32], actions: int, config: SpriteConfig) -> None:
    if np.isnan(sides).any():
        raise WanToFightError(
            "The sprite codec learns from the fighters' boxes, and some episodes have none. Give the game file "
            "telemetry, or set codec_model.kind to small."
        )
    if actions > config.actions:
        raise WanToFightError(f"The game has {actions} actions. Raise codec_model.actions to that.")
    if ((largest := sides.max(axis=(0, 1))) > config.sprite_size).any():
        raise WanToFightError(
            f"A fighter is up to {largest[0]:.0f}x{largest[1]:.0f} pixels. Raise codec_model.sprite_size above that."
        )
