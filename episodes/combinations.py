"""How much a dataset has of the keys that people press and bots seldom do, and which chords it never holds."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from .episode import Episode
from .keys import ATTACK_KEYS, KEY_NAMES, Key, Keys

_MOST_EPISODES = 1000
"""Of a larger dataset, this many are read."""
_LEAST_SHARE = 0.002
_NEVER_TOGETHER = {(Key.JUMP, Key.CROUCH), (Key.LEFT, Key.RIGHT)}


class Combinations(NamedTuple):
    shares: dict[str, float]
    """Of the rows, for each kind of play."""
    missing: list[str]
    """The pairs of keys that no player ever holds together."""

    @classmethod
    def of(cls, episodes: Sequence[Episode]) -> "Combinations":
        counts, rows, together = Counter[str](), 0, np.zeros((len(Key),) * 2, bool)
        for episode in episodes[:: -(-len(episodes) // _MOST_EPISODES) or 1]:
            keys = episode.keys()
            counts.update({name: int(flags.sum()) for name, flags in _kinds(keys, episode.header.game.rate).items()})
            rows, together = rows + len(keys), together | (keys.reshape(-1, len(Key)).T @ keys.reshape(-1, len(Key)))
        pairs = [pair for pair in combinations(Key, 2) if pair not in _NEVER_TOGETHER and not together[pair]]
        # A key that is never held at all has a warning of its own.
        missing = [f"{KEY_NAMES[a]}+{KEY_NAMES[b]}" for a, b in pairs if together[a, a] and together[b, b]]
        return cls({name: count / max(rows, 1) for name, count in counts.items()}, missing)

    def warnings(self) -> Iterator[str]:
        if rare := [name for name, share in self.shares.items() if share < _LEAST_SHARE]:
            yield f"On under {_LEAST_SHARE:.1%} of frames: {', '.join(rare)}. Raise playback.exploring."
        if self.missing:
            yield f"Never held together: {', '.join(self.missing)}. Raise playback.exploring if the game allows it."


def _kinds(keys: Keys, rate: int) -> dict[str, NDArray[np.bool_]]:
    """For each kind of play, the rows of `keys` [T, players, 8] that end a second of it, or that are a chord."""

    def share_of_second(flags: ArrayLike) -> NDArray[np.float64]:
        padded = np.pad(flags, [(rate, 0), (0, 0)])
        return np.asarray(sliding_window_view(padded, rate, axis=0)[1:].mean(axis=-1))

    pressed, changes = keys.any(axis=2), np.diff(keys, axis=0, prepend=False).any(axis=2)
    kinds = {
        "two attacks at once": (keys[..., ATTACK_KEYS].sum(axis=2) > 1).any(axis=1),
        "long holds": (share_of_second(pressed & ~changes) == 1).any(axis=1),
        "mashing": (share_of_second(changes) > 1 / 2).any(axis=1),
        "both idle": (share_of_second(~pressed) == 1).all(axis=1),
        "both hold one direction": (share_of_second(keys[..., [Key.LEFT, Key.RIGHT]].all(axis=1)) == 1).any(axis=1),
    }
    return {name: np.asarray(rows) for name, rows in kinds.items()}
