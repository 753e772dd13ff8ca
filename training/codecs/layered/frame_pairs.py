"""The frames that the layered codec trains on."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from ....episodes.errors import WanToFightError
from ....episodes.header import Split
from ....models.codecs.layered.codec import LayeredCodec
from ....models.codecs.parts import look_of
from ....models.identity import players_of
from ...rng import BatchRng
from .footage import Recording

_PAIR_GAP, _SILHOUETTE_STEPS = 2, 128
"""The second is across the screen."""


class PairSource(Protocol):
    def sample(self, rng: BatchRng, split: Split) -> tuple[Tensor, Tensor]:
        """uint8 frames [B, 2, H, W, 3] and looks [B, players, 64]."""


class FramePairs:
    """Two frames a moment apart. A pair with a rare silhouette is drawn more often than it occurs."""

    def __init__(self, codec: LayeredCodec, footage: Sequence[Recording], identities: Mapping[str, Tensor]) -> None:
        self._footage = footage
        self._looks = [look_of(players_of(recording.identities, identities)[None])[0] for recording in footage]
        shapes = [
            torch.cat([_silhouettes(codec, some, looks) for some in torch.split(part.frames[_PAIR_GAP::_PAIR_GAP], 32)])
            for part, looks in zip(footage, self._looks, strict=True)
        ]
        self._owners = np.repeat(np.arange(len(footage)), [len(part) for part in shapes])
        self._firsts = np.concatenate([_PAIR_GAP * np.arange(len(part)) for part in shapes])
        _, kinds, counts = np.unique(torch.cat(shapes).flatten(0, 1), axis=0, return_inverse=True, return_counts=True)
        rarity = (counts[kinds.reshape(len(self._owners), -1)] ** -0.5).max(axis=1)
        splits = np.array([recording.split for recording in footage])[self._owners]
        self._odds = {split: np.cumsum(rarity * (splits == split)) for split in set(splits.tolist())}

    def sample(self, rng: BatchRng, split: Split) -> tuple[Tensor, Tensor]:
        if (odds := self._odds.get(split)) is None:
            raise WanToFightError(f"No {split} episode has {_PAIR_GAP + 1} frames. Collect longer ones.")
        rows = np.searchsorted(odds, np.array([random.random() for random in rng.samples]) * odds[-1], side="right")
        places = zip(self._owners[rows], self._firsts[rows], strict=True)
        frames = torch.stack([self._footage[owner].frames[[first, first + _PAIR_GAP]] for owner, first in places])
        return frames.to(rng.device), torch.stack([self._looks[owner] for owner in self._owners[rows]]).to(rng.device)


@torch.no_grad()
def _silhouettes(codec: LayeredCodec, frames: Tensor, looks: Tensor) -> Tensor:
    """[N, players, 2]: how wide and how tall each fighter's cover is, in whole steps."""
    covers = codec.covers(codec.layers(frames), looks.expand(len(frames), -1, -1))[0]
    spreads = []
    for profile in (covers.sum(dim=2), covers.sum(dim=3)):
        along = torch.arange(profile.shape[-1]) / codec.size[0]
        shares = profile / profile.sum(dim=-1, keepdim=True).clamp(min=1e-6)
        spreads.append((shares @ along**2 - (shares @ along) ** 2).clamp(min=0).sqrt())
    return (_SILHOUETTE_STEPS * torch.stack(spreads, dim=-1)).round()
