"""Cuts a fighter's window out of a frame, and puts a sprite into one.

A fighter's place is a point (x, y) in pixels. Its window is centred on x and ends a little below y.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from ....episodes.frames import Size

_BELOW = 3


def _pixel_numbers(places: Tensor, window: Size, size: Size) -> Tensor:
    """[..., h * w]: where each pixel of the windows at `places` [..., 2] lies in a flat frame. Outside is one past."""
    x, y = places.floor().long()[..., None].unbind(-2)
    columns = x - window[0] // 2 + torch.arange(window[0], device=places.device)
    rows = y + _BELOW - window[1] + torch.arange(window[1], device=places.device)
    past = size[0] * size[1]
    columns = columns.where((columns >= 0) & (columns < size[0]), past)
    rows = (rows * size[0]).where((rows >= 0) & (rows < size[1]), past)
    return (rows[..., None] + columns[..., None, :]).clamp_max(past).flatten(-2)


def cut(images: Tensor, places: Tensor, window: Size) -> Tensor:
    """`images` [N, C, H, W] and `places` [N, players, 2] -> [N * players, C, h, w], zero beyond the frame."""
    numbers = _pixel_numbers(places, window, (images.shape[3], images.shape[2]))[:, :, None]
    flat = F.pad(images.flatten(2), (0, 1))[:, None].expand(-1, places.shape[1], -1, -1)
    return flat.gather(3, numbers.expand(-1, -1, images.shape[1], -1)).view(-1, images.shape[1], *window[::-1])


def put(sprites: Tensor, places: Tensor, size: Size) -> Tensor:
    """`sprites` [N, C, h, w] at `places` [N, 2] -> [N, C, H, W]. A fraction of a pixel across is interpolated."""
    moved = torch.lerp(sprites, F.pad(sprites, (1, -1)), (places[:, 0] % 1)[:, None, None, None]).flatten(2)
    numbers = _pixel_numbers(places, (sprites.shape[3], sprites.shape[2]), size)[:, None].expand_as(moved)
    frames = moved.new_zeros(*moved.shape[:2], size[0] * size[1] + 1).scatter_(2, numbers, moved)
    return torch.unflatten(frames[..., :-1], 2, size[::-1])
