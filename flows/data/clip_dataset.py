"""`wantofight.ClipDataset`: a dataset version as PyTorch takes it."""

from os import PathLike
from pathlib import Path
from typing import get_args

import torch
from torch import Tensor
from torch.utils.data import Dataset

from ...episodes.cast import Cast
from ...episodes.dataset import in_lockstep, in_split
from ...episodes.errors import WanToFightError
from ...episodes.header import Split
from ...training.frame_clips import ClipIndex
from ..workspace import paths
from ..workspace.workspace import Workspace
from .current import current_dataset
from .ledger import Ledger


class ClipDataset(Dataset[dict[str, Tensor]]):
    """Every clip of `frames` frames that starts on a multiple of `stride`, lies in one episode and spans no gap.

    An item has `frames`, uint8 [T, H, W, 3]; `keys`, bool [T - 1, 2, 8], whose row i produces frame i + 1; and
    `characters` [2], the players' places in `dataset.characters`. `version` is by default the workspace's own.
    """

    def __init__(
        self,
        workspace: str | PathLike[str] = paths.DEFAULT_WORKSPACE,
        frames: int = 33,
        split: Split = "train",
        *,
        version: str | None = None,
        stride: int = 1,
    ) -> None:
        if split not in get_args(Split):
            raise WanToFightError(f"A split is {' or '.join(get_args(Split))}; got {split!r}.")
        if not all(isinstance(count, int) and count > 0 for count in (frames, stride)):
            raise WanToFightError(f"`frames` and `stride` are whole numbers from 1; got {frames!r} and {stride!r}.")
        root = (opened := Workspace.open(Path(workspace))).root
        manifest = current_dataset(opened) if version is None else Ledger(root).version(version).manifest
        episodes = in_lockstep(manifest.episodes(root))
        cast = Cast.load(root / paths.CAST).portraits if (root / paths.CAST).exists() else {}
        self.version, self.size = manifest.version, opened.params().game.size
        self.characters = sorted({*cast, *(name for episode in episodes for name in episode.header.identities)})
        self._episodes, self._frames, self._keys = in_split(episodes, split), frames, dict[int, Tensor]()
        spans = [(number, one.header.frames, one.header.gaps) for number, one in enumerate(self._episodes)]
        self._index = ClipIndex(spans, frames, stride, split)

    def __len__(self) -> int:
        return self._index.count

    def __getitem__(self, index: int) -> dict[str, Tensor]:
        number, first = self._index.place(range(len(self))[index])
        episode, end = self._episodes[number], first + self._frames
        if number not in self._keys:
            self._keys[number] = torch.from_numpy(episode.keys())
        return {
            "frames": torch.from_numpy(episode.frames(first, end, self.size)),
            "keys": self._keys[number][first : end - 1].clone(),
            "characters": torch.tensor([self.characters.index(name) for name in episode.header.identities]),
        }
