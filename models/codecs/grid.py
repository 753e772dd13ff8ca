"""What the codecs share whose latents are a grid: the block codec and Wan's VAE."""

from abc import abstractmethod

import torch
from torch import Tensor

from ...episodes.frames import Size
from ..config import TIME_STRIDE
from .config import GridCodecConfig
from .interface import History, VideoCodec
from .overlay import Overlay, pictures_in, with_pictures


class GridCodec(VideoCodec):
    """A cell of its latents stands for a block of pixels, so it has no use for the identities."""

    config: GridCodecConfig

    def __init__(self, config: GridCodecConfig, size: Size) -> None:
        super().__init__(config, size)
        self.displays = Overlay(config.displays, size) if config.displays else None

    @abstractmethod
    def centre(self, frames: Tensor) -> Tensor:
        """uint8 frames [..., H, W, 3] as the networks see them."""

    @abstractmethod
    def codes(self, pixels: Tensor) -> Tensor:
        """Centred pixels [B, 1 + 4n, H, W, 3] -> codes [B, 1 + n, C, h, w] of about unit size."""

    @abstractmethod
    def decode_raw(self, codes: Tensor) -> Tensor:
        """A clip's codes -> its centred pixels."""

    @abstractmethod
    def _encode(self, pixels: Tensor) -> Tensor:
        """From centred pixels. This and the next three know nothing of displays."""

    @abstractmethod
    def _decode(self, cells: Tensor) -> Tensor: ...

    @abstractmethod
    def _begin(self, cells: Tensor) -> History: ...

    @abstractmethod
    def _stream(self, cells: Tensor, history: History) -> tuple[Tensor, History]: ...

    def pixels(self, frames: Tensor) -> Tensor:
        """Centred, and without their displays."""
        return self.centre(frames if self.displays is None else self.displays.erased(frames))

    def pictures(self, latents: Tensor) -> Tensor:
        """[B, L, C, h, w] -> [B, 4L, displays]."""
        return pictures_in(latents, self.config.channels, self.config.displays).flatten(1, 2)

    def encode(self, frames: Tensor, identities: Tensor | None = None) -> Tensor:
        cells = self._encode(self.pixels(frames))
        if self.displays is None:
            return cells
        times = torch.arange(1 - TIME_STRIDE, frames.shape[1], device=frames.device).clamp(min=0)
        pictures = torch.stack([self.displays.shown(frames[clip]) for clip in range(len(frames))])[:, times]
        return with_pictures(cells, torch.unflatten(pictures, 1, (-1, TIME_STRIDE)))

    def decode(self, latents: Tensor, identities: Tensor | None = None) -> Tensor:
        return self._with_displays(self._decode(self._cells(latents)), latents)

    def begin(self, latent: Tensor, identities: Tensor | None = None) -> History:
        return self._begin(self._cells(latent))

    def stream(self, latents: Tensor, history: History) -> tuple[Tensor, History]:
        frames, history = self._stream(self._cells(latents), history)
        return self._with_displays(frames, latents), history

    def _cells(self, latents: Tensor) -> Tensor:
        return latents[:, :, : self.config.channels]

    def _with_displays(self, frames: Tensor, latents: Tensor) -> Tensor:
        if self.displays is None:
            return frames
        return self.displays.painted(frames, self.pictures(latents)[:, -frames.shape[1] :])
