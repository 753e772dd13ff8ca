"""Pixel measures of generated video against the real game's. Videos are uint8 [T, H, W, 3]."""

import cv2
import numpy as np

from ...episodes.frames import Frames
from ..stats.measures import PSNR_CEILING

_PEAK = 255
_SSIM_RADIUS, _SSIM_SIGMA = 5, 1.5


def squared_error(video: Frames, truth: Frames) -> float:
    return float(np.square(video.astype(np.float32) - truth).mean(dtype=np.float64))


def psnr(error: float) -> float:
    """In dB, from a mean squared error. Capped, so that a perfect copy has a finite score."""
    return min(float(10 * np.log10(_PEAK**2 / max(error, 1e-9))), PSNR_CEILING)


def passes_swap_test(video: Frames, truth: Frames, swapped: Frames) -> bool | None:
    """Whether `video` is nearer to the render of its own keys than to that of the players' keys exchanged.

    A tie fails. None means that the two renders are the same, so the trace cannot tell.
    """
    if np.array_equal(truth, swapped):
        return None
    return squared_error(video, truth) < squared_error(video, swapped)


def ssim(video: Frames, truth: Frames) -> float:
    """Wang et al.'s SSIM with their 11x11 Gaussian window, averaged over channels and frames."""

    def blur(planes: np.ndarray) -> np.ndarray:
        # Frames are stacked into one tall image. The margin in which they mix is cut off.
        tall = cv2.GaussianBlur(planes.reshape(-1, *planes.shape[2:]), (2 * _SSIM_RADIUS + 1,) * 2, _SSIM_SIGMA)
        return tall.reshape(planes.shape)[:, _SSIM_RADIUS:-_SSIM_RADIUS, _SSIM_RADIUS:-_SSIM_RADIUS]

    if np.array_equal(video, truth):
        return 1.0
    x, y = video.astype(np.float32) / _PEAK, truth.astype(np.float32) / _PEAK
    mean_x, mean_y = blur(x), blur(y)
    product, squares = mean_x * mean_y, mean_x**2 + mean_y**2
    luminance = (2 * product + 0.01**2) / (squares + 0.01**2)
    structure = (2 * (blur(x * y) - product) + 0.03**2) / (blur(x * x + y * y) - squares + 0.03**2)
    return float((luminance * structure).mean())
