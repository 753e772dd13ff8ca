"""When two pixels count as the same colour."""

from torch import Tensor

TOLERANCE = 12
"""In levels of 255, for each of red, green and blue."""


def beyond(pixels: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """Whether each of `pixels` [..., 3] lies outside that range of colours."""
    outside = (pixels < low) | (pixels > high)
    return outside[..., 0] | outside[..., 1] | outside[..., 2]


def around(low: Tensor, high: Tensor) -> tuple[Tensor, Tensor]:
    """That range of uint8 colours, widened by the tolerance."""
    return (low.float() - TOLERANCE).clamp(min=0).byte(), (high.float() + TOLERANCE).clamp(max=255).byte()


def differs(pixels: Tensor, others: Tensor) -> Tensor:
    return beyond(pixels, *around(others, others))
