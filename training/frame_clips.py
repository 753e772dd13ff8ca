"""Random clips of frames, for the codec, and the rule for where a clip may lie."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from ..episodes.episode import Episode
from ..episodes.errors import WanToFightError
from ..episodes.frames import Size
from ..episodes.header import Split
from .rng import BatchRng


class ClipIndex:
    """Every clip of `frames` frames that starts on a multiple of `stride` and spans no gap, each as likely."""

    def __init__(
        self, episodes: Iterable[tuple[int, int, Sequence[int]]], frames: int, stride: int, description: str
    ) -> None:
        """Each of `episodes` is its number, its length and its gaps."""
        runs = (
            (number, first := -(-begin // stride) * stride, len(range(first, end - frames + 1, stride)))
            for number, length, gaps in episodes
            for begin, end in pairwise((0, *gaps, length))
        )
        self._numbers, self._firsts, counts = np.fromiter(runs, (np.int64, 3)).T
        self._stride, self._ends = stride, np.append(0, counts.cumsum())
        self.count, self._last_clips = int(self._ends[-1]), max(frames // stride, 1)
        if not self._ends[-1]:
            raise WanToFightError(
                f"No {description} episode has {frames} frames. Collect longer ones or use shorter clips."
            )

    def draw(self, random: np.random.Generator, edges: float = 0) -> tuple[int, int]:
        """An episode's number, and a first frame. A share `edges` are an episode's first clip or near its last."""
        clip = random.integers(self._ends[-1])
        if edges and random.random() < edges:
            if random.random() < 0.5:
                clip = self._ends[random.integers(len(self._ends) - 1)] % self._ends[-1]
            else:
                after = np.searchsorted(self._ends, clip, side="right")
                clip = max(self._ends[after] - 1 - random.integers(self._last_clips), self._ends[after - 1])
        return self.place(int(clip))

    def place(self, clip: int) -> tuple[int, int]:
        """Of the clip with this number, which is below `count`."""
        run = np.searchsorted(self._ends, clip, side="right") - 1
        return int(self._numbers[run]), int(self._firsts[run] + (clip - self._ends[run]) * self._stride)

    def holds(self, episode: int, first: int) -> bool:
        """Whether that clip is one of these."""
        clips = (first - self._firsts) / self._stride
        return bool(((self._numbers == episode) & (clips >= 0) & (clips < np.diff(self._ends))).any())


class FrameClips:
    def __init__(self, episodes: Sequence[Episode], size: Size) -> None:
        self._episodes, self._size = episodes, size
        self._indexes: dict[tuple[Split, int], ClipIndex] = {}

    def sample(self, rng: BatchRng, frames: int, split: Split) -> Tensor:
        """uint8 [B, frames, H, W, 3]."""
        if (split, frames) not in self._indexes:
            headers = enumerate(episode.header for episode in self._episodes)
            chosen = ((number, header.frames, header.gaps) for number, header in headers if header.split == split)
            self._indexes[split, frames] = ClipIndex(chosen, frames, 1, split)
        episodes, index = self._episodes, self._indexes[split, frames]
        places = (index.draw(random) for random in rng.samples)
        clips = [episodes[episode].frames(start, start + frames, self._size) for episode, start in places]
        return torch.from_numpy(np.stack(clips)).to(rng.device)
