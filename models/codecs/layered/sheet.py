"""A sprite sheet that was learnt from footage: a row of poses for each identity, or one row of effects."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ....episodes.frames import Size
from ..tables import Tables

EMBEDDING_WIDTH = 64
OPAQUE, _FAINT = 1.5, 0.2


def vectors(pixels: Tensor, dim: int = -1) -> Tensor:
    """Premultiplied RGBA in levels of 255, as sprites are compared. Grey is then not the same as clear."""
    colour, opacity = torch.split(pixels, [3, 1], dim=dim)
    return torch.cat([colour / 64 - opacity * (2 / 255), opacity * (OPAQUE / 255)], dim=dim)


def flat_places(corners: Tensor, spots: Tensor, shape: Sequence[int]) -> tuple[Tensor, Tensor]:
    """`spots` [..., 2, n] from `corners` [..., 2] -> places [..., n] in a flat frame, and whether each is inside it."""
    x, y = (corners[..., axis, None] + spots[..., axis, :] for axis in (0, 1))
    across, down = x.clamp(0, shape[1] - 1), y.clamp(0, shape[0] - 1)
    return down * shape[1] + across, (x == across) & (y == down)


class Sheet(Tables):
    """A sprite's number is its row times `poses`, plus its pose. Pose 0 is empty."""

    spots: Tensor
    """uint8 [sprites, 2, n]: x and y of a sprite's pixels within its window, with those on an edge first."""
    colours: Tensor
    """uint8 [sprites, 4, n]: their premultiplied RGBA."""
    origins: Tensor
    """[sprites, 2]: the point in the window that is the sprite's place."""
    coarse: Tensor
    """[rows, poses, 5, down, across]: twice the mean of `vectors` over square cells, and minus its squared length."""
    window: Tensor
    """[h, w]. Only its shape matters."""
    embeddings: Tensor
    """[sprites, 64], of unit length, and close for sprites that look alike."""

    def __init__(self, poses: int, size: Size) -> None:
        super().__init__()
        self.poses, self.size = poses, size
        self.register_buffer("spots", torch.zeros(poses, 2, 1, dtype=torch.uint8))
        self.register_buffer("colours", torch.zeros(poses, 4, 1, dtype=torch.uint8))
        self.register_buffer("origins", torch.zeros(poses, 2))
        self.register_buffer("coarse", torch.zeros(1, poses, 5, 4, 4))
        self.register_buffer("window", torch.zeros(4, 4, dtype=torch.uint8))
        self.register_buffer("embeddings", torch.zeros(poses, EMBEDDING_WIDTH))

    def paint(self, canvas: Tensor, sprites: Tensor, corners: Tensor) -> Tensor:
        """Float `canvas` [N, pixels + 1, 3] under `sprites` [N], whose windows are at `corners` [N, 2]. It may change.

        Its last pixel takes what falls beyond the frame.
        """
        colours, places = self.colours[sprites].float().mT, self._places(sprites, corners)[..., None].expand(-1, -1, 3)
        return canvas.scatter_(1, places, canvas.gather(1, places) * (1 - colours[..., 3:] / 255) + colours[..., :3])

    def mask(self, sprites: Tensor, corners: Tensor) -> Tensor:
        """Float [N, H, W]: 1 where they hide what is behind them."""
        hides = (self.colours[:, 3][sprites].float() > _FAINT * 255).float()
        flat = hides.new_zeros(len(sprites), self.size[0] * self.size[1] + 1)
        return flat.scatter_(1, self._places(sprites, corners), hides)[:, :-1].view(-1, *self.size[::-1])

    def _places(self, sprites: Tensor, corners: Tensor) -> Tensor:
        places, inside = flat_places(corners.long(), self.spots[sprites].long(), self.size[::-1])
        return torch.where(inside, places, self.size[0] * self.size[1])
