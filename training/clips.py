"""What the objectives draw their batches from."""

from typing import NamedTuple, Protocol

from torch import Tensor

from ..episodes.header import Curriculum, Split
from .rng import BatchRng


class Clips(NamedTuple):
    latents: Tensor
    """[B, 1 + 2n, C, h, w]."""
    keys: Tensor
    """[B, 8n, players, 8], perhaps after the rows that led to the first frame."""
    identities: Tensor
    """[B, players, N, width]."""


class ClipSource(Protocol):
    def sample(self, rng: BatchRng, chunks: int, lesson: Curriculum | None = None, split: Split = "train") -> Clips:
        """Clips of `chunks` chunks, from one stage of the curriculum or from all."""


class FrameSource(Protocol):
    def sample(self, rng: BatchRng, frames: int, split: Split) -> Tensor:
        """uint8 [B, frames, H, W, 3]."""
