"""The codec's episodes in memory: pairs of frames a chunk apart, at the model's size, with the keys between them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...episodes.episode import Episode
from ...episodes.frames import Size
from ...episodes.header import Split
from ...episodes.keys import CHUNK_FRAMES
from ..halves import side_by_side


class Take(NamedTuple):
    """Evenly spaced moments of one episode."""

    frames: Tensor
    """uint8 [n, H, W, 3]."""
    later: Tensor
    """The same, one chunk on."""
    keys: Tensor
    """[n, players, 8]: the share of that chunk for which each was held."""
    hurt: Tensor
    """[n]: whether telemetry says that someone lost health in it."""
    identities: tuple[str, ...]
    split: Split

    def only(self, moments: Tensor | slice) -> "Take":
        return Take(self.frames[moments], self.later[moments], self.keys[moments], self.hurt[moments], *self[4:])


def read_footage(episodes: Sequence[Episode], size: Size, memory_gb: float = 1) -> list[Take]:
    """If a frame of every chunk would take over `memory_gb`, the moments lie further apart.

    Each episode's moments begin in another frame of the chunk, or they would miss a part of every short loop.
    """
    share = (
        sum(episode.header.frames for episode in episodes) / CHUNK_FRAMES * size[0] * size[1] * 3 / memory_gb / 2**30
    )
    step = CHUNK_FRAMES * (1 if share <= 1 else math.ceil(2 * share))

    def read(number: int) -> Take | None:
        header = (episode := episodes[number]).header
        firsts = np.arange(number % CHUNK_FRAMES, header.frames - CHUNK_FRAMES, step)
        firsts = firsts[
            np.searchsorted(header.gaps, firsts, "right")
            == np.searchsorted(header.gaps, firsts + CHUNK_FRAMES, "right")
        ]
        if not len(firsts):
            return None
        needed, places = np.unique([firsts, firsts + CHUNK_FRAMES], return_inverse=True)
        frames = torch.from_numpy(episode.frames_at(needed.tolist(), size))
        # Where each moment's later frame is the next one's first, they share their memory.
        pair = (frames[:-1], frames[1:]) if len(needed) == len(firsts) + 1 else frames[places.reshape(2, -1)].unbind()
        keys, health = episode.keys()[firsts[:, None] + np.arange(CHUNK_FRAMES)], episode.fighters()[1]
        hurt = (health[firsts + CHUNK_FRAMES] < health[firsts]).any(axis=1)
        held = torch.from_numpy(keys).float().mean(dim=1)
        return Take(pair[0], pair[1], held, torch.from_numpy(hurt), header.identities, header.split)

    with side_by_side(torch.device("cpu")) as each:
        return [take for take in each(read, range(len(episodes))) if take is not None]


def thinned(takes: Sequence[Take], count: int) -> list[Take]:
    """With about `count` moments in all. Here too, each begins at another."""
    step = max(round(sum(len(take.frames) for take in takes) / count), 1)
    firsts = np.random.default_rng(0).integers(step, size=len(takes))
    return [take.only(slice(first % len(take.frames), None, step)) for take, first in zip(takes, firsts, strict=True)]
