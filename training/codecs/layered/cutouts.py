"""Cuts a sprite's pixels out of a frame. A cut-out is uint8 [h, w, 5]: premultiplied RGBA, and where that is known."""

from collections.abc import Sequence

import cv2
import torch
from torch import Tensor
from torch.nn import functional as F

from ....models.codecs.layered.codec import widen

_CELLS, _WIDEST = 50, 240
"""A usual picture has about so many coarse cells. A sheet counts its pixels in bytes."""
_MOST_CELLS = 400
"""Of a window."""
_HELD_SHARE, _ROOM = 0.99, 1.1
_LEVELS, _LIKELIER, _FOREIGN_SHARE = 8, 6, 0.06


def premultiplied(frames: Tensor, masks: Tensor) -> Tensor:
    """uint8 [..., 3] where `masks` [...] are set -> [..., 4]."""
    return F.pad(frames, (0, 1), value=255) * masks.byte()[..., None]


def windows(images: Tensor, corners: Tensor, shape: tuple[int, ...]) -> Tensor:
    """`images` [N, H, W, C] -> those [N, h, w, C] of that `shape` at `corners` [N, 2], with zeros beyond the frame."""
    cut = images.new_zeros(len(images), *shape, images.shape[3])
    for window, image, (left, top) in zip(cut.numpy(), images.numpy(), corners.tolist(), strict=True):
        part = image[max(top, 0) : max(top + shape[0], 0), max(left, 0) : max(left + shape[1], 0)]
        window[max(-top, 0) :, max(-left, 0) :][: part.shape[0], : part.shape[1]] = part
    return cut


def blobs_of(mask: Tensor) -> Tensor:
    """[H, W] -> the number of each pixel's connected part, or 0."""
    return torch.from_numpy(cv2.connectedComponents(mask.byte().numpy())[1])


def centres_of(opacities: Tensor) -> Tensor:
    """[..., h, w] -> x and y [..., 2]."""
    sums = (opacities.sum(dim=axis, dtype=torch.float32) for axis in (-2, -1))
    return torch.stack(
        [part @ torch.arange(part.shape[-1]).float() / part.sum(dim=-1).clamp(min=1e-6) for part in sums], -1
    )


def trimmed(picture: Tensor) -> Tensor:
    """RGBA [H, W, 4] without its clear borders."""
    left, top, width, height = cv2.boundingRect(picture[..., 3].contiguous().numpy())
    return picture[top : top + height, left : left + width].clone()


def window_for(pictures: Sequence[Tensor]) -> tuple[int, int, int]:
    """The height and width that hold nearly all the `trimmed` pictures around their centres, and a cell's side."""
    centres = torch.stack([centres_of(picture[..., 3]).flip(0) for picture in pictures])
    shapes = torch.tensor([picture.shape[:2] for picture in pictures])
    reach = torch.maximum(centres, shapes - centres)
    sides = (2 * _ROOM * reach.quantile(_HELD_SHARE, dim=0) + 4).clamp(max=_WIDEST)
    # Cells that followed the window, and so the few widest pictures, were too coarse to tell poses apart.
    usual, least = float(shapes.prod(dim=1).median()) / _CELLS, float(sides.prod()) / _MOST_CELLS
    cell = max(round(max(usual, least) ** 0.5), 1)
    height, width = (cell * (sides / cell).ceil()).int().tolist()
    return height, width, cell


def centred(cutouts: Tensor, shape: tuple[int, ...]) -> Tensor:
    """[N, any, any, C] -> [N, h, w, C], each with the centre of its opacity in the middle."""
    middle = torch.tensor(shape[::-1]) // 2
    return windows(cutouts, centres_of(cutouts[..., 3]).round().long() - middle, shape)


def in_window(pictures: Sequence[Tensor], shape: tuple[int, ...]) -> Tensor:
    """`trimmed` pictures as cut-outs, all of whose pixels are known."""
    return F.pad(torch.cat([centred(picture[None], shape) for picture in pictures]), (0, 1), value=1)


def around_match(
    frames: Tensor, foreground: Tensor, own: Tensor, visible: Tensor, corners: Tensor, shape: tuple[int, ...]
) -> Tensor:
    """The `visible` foreground that is joined to a sprite's `own` mask, in its window. The masks are [N, H, W]."""
    masks = torch.cat(
        [windows(mask[..., None], corners, shape) for mask in (foreground * visible, own, visible)], -1
    ).byte()
    kept = []
    for wide, (shown, sprite, _) in zip(widen(masks[..., 0]), masks.permute(0, 3, 1, 2), strict=True):
        labels = blobs_of(wide).long()
        kept.append(shown * (torch.bincount(labels.flatten(), (shown * sprite).flatten()) > 0)[labels])
    return torch.cat([premultiplied(windows(frames, corners, shape), torch.stack(kept)), masks[..., 2:]], dim=-1)


class Palettes:
    """How often each identity shows each colour. A cut-out with many that are far likelier the opponent's is not used.

    One sprite in the wrong row would draw the opponent's frames to it. Identities that share every colour lose nothing.
    """

    def __init__(self, pictures: Sequence[Sequence[Tensor]]) -> None:
        """Of each identity, in premultiplied RGBA."""
        counts = torch.ones(len(pictures), _LEVELS**3)
        for row, some in zip(counts, pictures, strict=True):
            for picture in some:
                row += torch.bincount(_colour_numbers(picture)[picture[..., 3] > 0], minlength=len(row))
        self._shares = counts / counts.sum(dim=1, keepdim=True)

    def foreign(self, pixels: Tensor, own: int, opponent: int) -> Tensor:
        """Whether each of `pixels` [..., h, w, RGBA and more] is such a cut-out."""
        theirs, shown = self._shares[opponent] > _LIKELIER * self._shares[own], pixels[..., 3] > 0
        return (theirs[_colour_numbers(pixels)] & shown).sum(dim=(-1, -2)) > _FOREIGN_SHARE * shown.sum(dim=(-1, -2))


def _colour_numbers(pixels: Tensor) -> Tensor:
    red, green, blue = (pixels[..., channel].long() * _LEVELS // 256 for channel in range(3))
    return (red * _LEVELS + green) * _LEVELS + blue
