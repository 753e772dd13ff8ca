"""The codec's episodes in memory: frames at the model's size, keys and identities, and nothing else."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor

from ....episodes.episode import Episode
from ....episodes.frames import Size
from ....episodes.header import Split
from ...halves import side_by_side


class Recording(NamedTuple):
    """A part of an episode with no gap in it."""

    frames: Tensor
    """uint8 [T + 1, H, W, 3]."""
    keys: Tensor
    """[T, players, 8]."""
    identities: tuple[str, ...]
    split: Split


def read_footage(episodes: Sequence[Episode], size: Size, memory_gb: float = 1) -> list[Recording]:
    """If the frames would take over `memory_gb`, evenly spaced episodes of each split stand for the rest.

    The longest is always among them, since it shows the most of a clock.
    """
    total = sum(episode.header.frames for episode in episodes) * size[0] * size[1] * 3
    every = math.ceil(total / (memory_gb * 2**30))
    by_length = sorted(episodes, key=lambda episode: -episode.header.frames)
    splits = ([episode for episode in by_length if episode.header.split == split] for split in ("train", "validation"))
    chosen = [episode for split in splits for episode in split[::every]]

    def read(episode: Episode) -> list[Recording]:
        header = episode.header
        frames, keys = torch.from_numpy(episode.frames(size=size)), torch.from_numpy(episode.keys())
        return [
            Recording(frames[first:end], keys[first : end - 1], header.identities, header.split)
            for first, end in pairwise((0, *header.gaps, header.frames))
            if end - first > 1
        ]

    with side_by_side(torch.device("cpu")) as each:
        return [recording for parts in each(read, chosen) for recording in parts]


def spread(footage: Sequence[Recording], count: int) -> Tensor:
    """About `count` frames, evenly spaced. The step is odd, so that it does not keep time with an animation."""
    every = sum(len(recording.frames) for recording in footage) // count | 1
    return torch.cat([recording.frames[every // 2 % len(recording.frames) :: every] for recording in footage])
