"""What training and play ask of a codec. Frame 0 is encoded alone, and latent i covers frames 4i-3 to 4i."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ...episodes.errors import WanToFightError
from ...episodes.frames import Size
from ..config import TIME_STRIDE
from .config import CodecConfig

History = tuple[Tensor, ...]
"""What a decoder keeps of the latents so far. Its shapes never change."""


class VideoCodec(nn.Module, ABC):
    encoder: nn.Module
    decoder: nn.Module
    clip_stride: int | None
    """The rows between frames at which a clip can be cut from an encoded episode. None if it cannot be."""

    def __init__(self, config: CodecConfig, size: Size) -> None:
        super().__init__()
        self.config, self.size = config, size
        self.latent_shape = config.latent_shape(size)

    @property
    def device(self) -> torch.device:
        return next(self.encoder.parameters()).device

    @abstractmethod
    def encode(self, frames: Tensor, identities: Tensor) -> Tensor:
        """uint8 frames [B, 1 + 4n, H, W, 3] of the players `identities` -> latents [B, 1 + n, C, h, w]."""

    @abstractmethod
    def decode(self, latents: Tensor, identities: Tensor) -> Tensor:
        """A clip's latents [B, L, C, h, w] -> its 4L - 3 frames."""

    @abstractmethod
    def begin(self, latent: Tensor, identities: Tensor) -> History:
        """From the first frame's latent [B, 1, C, h, w]."""

    @abstractmethod
    def stream(self, latents: Tensor, history: History) -> tuple[Tensor, History]:
        """The next L latents -> 4L more frames."""

    def stream_some(self, latents: Tensor, history: History, shown: Sequence[int]) -> tuple[Tensor, History]:
        """As `stream`, but only the frames `shown`. A codec that draws each frame apart spares the rest."""
        frames, history = self.stream(latents, history)
        return frames[:, list(shown)], history


def check_clip(pixels: Tensor) -> None:
    if pixels.shape[1] % TIME_STRIDE != 1:
        raise WanToFightError(f"The codec takes 1 + {TIME_STRIDE}n frames; got {pixels.shape[1]}.")
