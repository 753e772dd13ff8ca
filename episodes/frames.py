"""Frames, their size as (width, height), and the one resize for training, play and scoring."""

from typing import Annotated, TypeVar, cast

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

Frames = NDArray[np.uint8]
Side = Annotated[int, Field(ge=16, le=2048)]
Size = tuple[Side, Side]
Pixel = TypeVar("Pixel", np.uint8, np.float32)


def size_of(frames: Frames) -> Size:
    """The size of frames [..., H, W, 3]."""
    return frames.shape[-2], frames.shape[-3]


def cut_out(frame: Frames, box: tuple[float, float, float, float]) -> Frames:
    """The part of a frame [H, W, 3] within left, top, right and bottom, which is empty if they are off the screen."""
    left, top, right, bottom = np.maximum(box, 0).round().astype(int)
    return frame[top:bottom, left:right].copy()


def resize(image: NDArray[Pixel], size: Size) -> NDArray[Pixel]:
    """Area-average an image [H, W, C] to `size`. Enlarging by a whole factor repeats pixels."""
    if image.shape[1::-1] == tuple(size):
        return image
    # Here, so that the GPU benchmarks need no OpenCV.
    import cv2

    return cast(NDArray[Pixel], cv2.resize(image, size, interpolation=cv2.INTER_AREA))
