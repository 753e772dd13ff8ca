"""Wan's rotary positions: a head's channels are split among time, height and width, and adjacent pairs rotate."""

import torch
from torch import Tensor


def rotations(times: Tensor, grid: tuple[int, int], head_width: int, base: float) -> Tensor:
    """Cosines and sines [L * rows * columns, 1, head_width / 2, 2] for latents at `times` [L]."""
    spatial = head_width // 6
    pairs = (head_width // 2 - 2 * spatial, spatial, spatial)
    rows, columns = (torch.arange(count, device=times.device) for count in grid)
    places = torch.cartesian_prod(times, rows, columns)
    angles = [
        places[:, axis, None] * base ** (-torch.arange(count, device=times.device) / count)
        for axis, count in enumerate(pairs)
    ]
    turned = torch.cat(angles, dim=-1)[:, None]
    return torch.stack([turned.cos(), turned.sin()], dim=-1)


def rotate(x: Tensor, by: Tensor) -> Tensor:
    """Rotate `x` [B, tokens, heads, head_width] by `rotations` of the same tokens."""
    pairs = torch.unflatten(x.float(), -1, (-1, 2))
    if torch.compiler.is_compiling():
        # The compiler has no complex numbers, and without it they are the faster way.
        (real, imaginary), (cos, sin) = pairs.unbind(-1), by.unbind(-1)
        pairs = torch.stack([real * cos - imaginary * sin, real * sin + imaginary * cos], dim=-1)
    else:
        pairs = torch.view_as_real(torch.view_as_complex(pairs) * torch.view_as_complex(by))
    return pairs.flatten(-2).type_as(x)
