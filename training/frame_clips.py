"""Random clips of frames, for the codec, and the rule for where a clip may lie."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..episodes.episode import Episode, Header, Split
from ..episodes.errors import WanToFightError
from ..episodes.frames import Size
from .draws import Draws


class ClipIndex:
    """Every clip of `frames` frames that starts on a multiple of `stride` and spans no gap, each as likely."""

    def __init__(self, headers: Sequence[Header], frames: int, stride: int, description: str) -> None:
        self._starts = [_clip_starts(header, frames, stride) for header in headers]
        self._ends = np.cumsum([0, *(len(starts) for starts in self._starts)])
        if not self._ends[-1]:
            raise WanToFightError(
                f"No {description} episode has {frames} frames. Collect longer ones or use shorter clips."
            )

    def draw(self, random: np.random.Generator) -> tuple[int, int]:
        """An index into the headers, and a first frame."""
        number = random.integers(self._ends[-1])
        episode = int(np.searchsorted(self._ends, number, side="right")) - 1
        return episode, int(self._starts[episode][number - self._ends[episode]])


def _clip_starts(header: Header, frames: int, stride: int) -> NDArray[np.int32]:
    starts = np.arange(0, header.frames - frames + 1, stride, dtype=np.int32)
    for gap in header.gaps:
        starts = starts[(starts >= gap) | (starts + frames <= gap)]
    return starts


class FrameClips:
    def __init__(self, episodes: Sequence[Episode], size: Size) -> None:
        self._episodes, self._size = episodes, size
        self._indexes: dict[tuple[Split, int], tuple[list[Episode], ClipIndex]] = {}

    def sample(self, draws: Draws, frames: int, split: Split) -> Tensor:
        """uint8 [B, frames, H, W, 3]."""
        if (split, frames) not in self._indexes:
            chosen = [episode for episode in self._episodes if episode.header.split == split]
            self._indexes[split, frames] = chosen, ClipIndex([episode.header for episode in chosen], frames, 1, split)
        episodes, index = self._indexes[split, frames]
        places = (index.draw(random) for random in draws.samples)
        clips = [episodes[episode].frames(start, start + frames, self._size) for episode, start in places]
        return torch.from_numpy(np.stack(clips)).to(draws.device)
