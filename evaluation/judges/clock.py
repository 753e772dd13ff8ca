"""Reads a round clock, by holding the pixels that show it against a real picture of each time."""

import torch
from torch import Tensor, nn

from ...episodes.frames import Frames
from ..suites.tracks import Numbers
from .examples import READER_SIZE

_SAME, _LEGIBLE = 8, 12
"""In levels of 255: the most that a pixel differs within one time, and that a legible face differs on average."""


class ClockFaces(nn.Module):
    faces: Tensor
    """uint8 [times, H, W, 3]: a real frame at each."""
    pixels: Tensor
    """bool [H, W]: those that depend on the time and on nothing else."""

    def __init__(self, times: tuple[int, ...]) -> None:
        super().__init__()
        self.times = times
        self.register_buffer("faces", torch.zeros(len(times), *READER_SIZE[::-1], 3, dtype=torch.uint8))
        self.register_buffer("pixels", torch.zeros(*READER_SIZE[::-1], dtype=torch.bool))

    def learn(self, frames: Frames, clock: Numbers) -> None:
        groups = [torch.from_numpy(frames[clock == time]) for time in self.times]
        self.faces.copy_(torch.stack([group[0] for group in groups]))
        self.pixels.copy_(_varies(self.faces) & ~torch.stack(list(map(_varies, groups))).any(dim=0))

    def read(self, frames: Tensor) -> Tensor:
        """uint8 [N, H, W, 3] -> seconds [N], or NaN where the clock shows no time that the reader knows."""
        shown, faces = (images[:, self.pixels].flatten(1).float() for images in (frames, self.faces))
        errors, nearest = torch.cdist(shown, faces, p=1).min(dim=1)
        return shown.new_tensor(self.times)[nearest].where(errors < _LEGIBLE * shown.shape[1], torch.nan)


def _varies(frames: Tensor) -> Tensor:
    return (frames.amax(dim=0) - frames.amin(dim=0) > _SAME).any(dim=-1)
