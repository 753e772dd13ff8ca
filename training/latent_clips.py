"""Draws clips of latents with their keys and identities."""

from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import safe_open
from torch import Tensor
from torch.nn import functional as F

from ..episodes.batch_names import FAULTS_MARK
from ..episodes.errors import WanToFightError
from ..episodes.header import Curriculum, Split
from ..episodes.keys import CHUNK_FRAMES
from ..models.config import TIME_STRIDE
from ..models.identity import players_of
from ..models.keyboard import LEAD_ROWS
from .clips import Clips
from .frame_clips import ClipIndex
from .latents import Encoded, LatentIndex
from .rng import BatchRng

_FEW_CHANGES = 500
"""A display with fewer gets fewer clips, or they would be learnt by heart."""
_FEW_FAULT_ROWS = 30_000
"""Likewise."""


class _Changes(NamedTuple):
    rows: list[tuple[int, int]]
    """Each one's episode and row."""
    ends: NDArray[np.float64]
    """The running sum of their weights."""


class _Pools(NamedTuple):
    every: ClipIndex
    faults: ClipIndex | None
    """Of the episodes that play a search's faults, if any has a clip."""


class LatentClips:
    """Reads each clip from disk as it is drawn."""

    def __init__(
        self,
        index: LatentIndex,
        root: Path,
        identities: dict[str, Tensor],
        edges: float = 0,
        changes: float = 0,
        faults: float = 0,
    ) -> None:
        """Those shares of the clips are from a round's edges, from a display's changes, and from a search's faults."""
        self._edges, self._changes, self._faults = edges, changes, faults
        self._index, self._folder, self._identities = index, root / index.folder, identities
        self._pools: dict[tuple[int, Curriculum | None, Split], _Pools] = {}
        for entry in index.episodes:
            if not (self._folder / entry.file).is_file():
                raise WanToFightError(f"{self._folder / entry.file} is missing. Run `wantofight stage latents` again.")
            players_of(entry.identities, identities)

    def sample(self, rng: BatchRng, chunks: int, lesson: Curriculum | None = None, split: Split = "train") -> Clips:
        rows, episodes = chunks * CHUNK_FRAMES, self._index.episodes
        if (key := (chunks, lesson, split)) not in self._pools:
            self._pools[key] = self._new_pools(rows, lesson, split)
        places = (self._draw(self._pools[key], random, rows) for random in rng.samples)
        clips = [self._read(episodes[number], first, first + rows) for number, first in places]
        return Clips(*(torch.stack(part).to(rng.device) for part in zip(*clips, strict=True)))

    def _new_pools(self, rows: int, lesson: Curriculum | None, split: Split) -> _Pools:
        episodes = self._index.episodes
        every = [
            (number, entry.frames - (entry.frames - 1) % CHUNK_FRAMES, entry.gaps)
            for number, entry in enumerate(episodes)
            if entry.split == split and lesson in (None, entry.curriculum)
        ]
        faults = [one for one in every if FAULTS_MARK in episodes[one[0]].file and one[1] > rows]
        shape = 1 + rows, self._index.stride, f"{split} ({lesson})" if lesson else split
        return _Pools(ClipIndex(every, *shape), ClipIndex(faults, *shape) if faults and self._faults else None)

    def _draw(self, pools: _Pools, random: np.random.Generator, rows: int) -> tuple[int, int]:
        pool, faults = pools
        if faults and random.random() < self._faults * min(faults.count * self._index.stride / _FEW_FAULT_ROWS, 1):
            return faults.draw(random)
        if self._changes and random.random() < self._changes and len((changes := self._display_changes).rows):
            number, row = changes.rows[np.searchsorted(changes.ends, random.random() * changes.ends[-1])]
            stride = self._index.stride
            if pool.holds(number, first := (row - int(random.integers(max(rows - stride, 0) + 1))) // stride * stride):
                return number, first
        return pool.draw(random, self._edges)

    @cached_property
    def _display_changes(self) -> "_Changes":
        """A display that seldom changes gets as many clips as a clock does."""
        found = [np.zeros((0, 3), np.int64)]
        for number, entry in enumerate(self._index.episodes):
            with safe_open(self._folder / entry.file, "np") as file:
                if "changes" in file.keys():  # noqa: SIM118
                    found.append(np.insert(np.argwhere(file.get_tensor("changes")), 0, number, axis=1))
        changes = np.concatenate(found)
        counts = np.bincount(changes[:, 2])[changes[:, 2]]
        return _Changes(changes[:, :2].tolist(), np.cumsum(1 / np.maximum(counts, _FEW_CHANGES)))

    def _read(self, entry: Encoded, first: int, last: int) -> Clips:
        start = first // self._index.stride
        with safe_open(self._folder / entry.file, "pt") as file:
            if self._index.stride == 1:
                frames = file.get_slice("frames")[first : last + 1]
                parts = frames[:1].repeat(1, TIME_STRIDE), frames[1:].reshape(-1, TIME_STRIDE * frames.shape[1])
                latents = [part[..., None, None] for part in parts]
            else:
                latents = [
                    file.get_slice("starts")[start : start + 1],
                    file.get_slice("motion")[first // TIME_STRIDE : last // TIME_STRIDE],
                ]
            # Without these, a first frame would hide a move that is under way, and a match would begin with guesses.
            lead = min(first - max((gap for gap in entry.gaps if gap <= first), default=0), LEAD_ROWS)
            keys = F.pad(file.get_slice("keys")[first - lead : last], (0, 0, 0, 0, LEAD_ROWS - lead, 0))
        return Clips(
            torch.cat([part.float() for part in latents]), keys, players_of(entry.identities, self._identities)
        )
