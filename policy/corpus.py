"""Turns recordings into the sequences that the policy learns from.

A chord is one player's 8 keys on one frame, as a number from 0 to 255. Every kept frame counts the same, so a short
recording weighs little, and long pauses are cut, so an idle one weighs nothing.
"""

from collections.abc import Iterable
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from ..episodes.episode import Episode
from ..episodes.keys import FPS, Key, Keys

Chords = NDArray[np.uint8]
CHORDS = 2 ** len(Key)
LONGEST_HOLD = 2 * FPS
"""Longer than this, a pause or a held chord is someone who has left the keyboard."""


def to_chords(keys: Keys) -> Chords:
    return np.packbits(keys, axis=-1, bitorder="little")[..., 0]


def to_keys(chords: Chords) -> Keys:
    return np.unpackbits(chords[..., None], axis=-1, bitorder="little").astype(bool)


def holds(chords: Chords) -> list[tuple[int, int]]:
    """Each chord in turn, with how many frames it is held."""
    return [(chord, sum(1 for _ in run)) for chord, run in groupby(chords.tolist())]


def active_stretches(chords: Chords) -> list[Chords]:
    """The parts between over-long holds in which something is pressed."""
    lengths = np.array([length for _, length in holds(chords)])
    ends, long = lengths.cumsum(), lengths > LONGEST_HOLD
    stretches = np.split(chords, np.column_stack([ends - lengths, ends])[long].ravel())[::2]
    return [stretch for stretch in stretches if stretch.any()]


def sequences(episodes: Iterable[Episode]) -> list[Chords]:
    """The policy does not learn from itself, so a player for whom it stood in is left out."""
    return [
        stretch
        for episode in episodes
        for chords, source in zip(to_chords(episode.keys()).T, episode.header.sources, strict=True)
        if source != "policy"
        for stretch in active_stretches(chords)
    ]


def active_minutes(episodes: Iterable[Episode]) -> float:
    """Minutes of two players' worth of active play."""
    return sum(sum(map(len, sequences([episode]))) / episode.header.game.rate for episode in episodes) / (2 * 60)


def windows(all_sequences: Iterable[Chords], window: int) -> Chords:
    """[N, window + 1]: every chord after the `window` before it. Nothing is held before a sequence starts."""
    padded = (np.pad(sequence, (window, 0)) for sequence in all_sequences)
    return np.concatenate([np.lib.stride_tricks.sliding_window_view(sequence, window + 1) for sequence in padded])
