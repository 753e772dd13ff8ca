"""A clip as a mirror would show it, which doubles the blows that a transformer can learn from."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ....episodes.keys import MIRRORED, PLAYERS
from ..tables import Tables
from .codec import LayeredCodec
from .description import Description
from .sheet import Sheet, vectors


def _reflections(sheet: Sheet) -> Tensor:
    """[sprites, 3]: the pose of its row that is most like each one's reflection, and what that adds to its place."""
    height, width = sheet.window.shape
    spots, colours = sheet.spots.float(), vectors(sheet.colours.float(), 1)
    centres = (spots * colours[:, 3:]).sum(dim=2) / colours[:, 3:].sum(dim=2).clamp(min=1e-6)
    pictures = []
    for side in (1, -1):
        x, y = ((spots - centres[..., None]) * torch.tensor([[side], [1]])).round().long().unbind(1)
        places = (y + height // 2).clamp(0, height - 1) * width + (x + width // 2).clamp(0, width - 1)
        dense = colours.new_zeros(len(spots), 4, height * width).scatter_add(
            2, places[:, None].expand_as(colours), colours
        )
        blurred = F.avg_pool2d(dense.view(-1, 4, height, width), 2, 1)
        pictures.append(blurred.view(len(spots) // sheet.poses, sheet.poses, -1))
    # The unused places in a row are as empty as its first, which wins the tie.
    poses = torch.cdist(pictures[1], pictures[0]).argmin(dim=2)
    sprites, offsets = (poses + sheet.poses * torch.arange(len(poses))[:, None]).flatten(), sheet.origins - centres
    return torch.cat([poses.view(-1, 1), offsets[sprites] - offsets * torch.tensor([-1, 1])], dim=1)


class Mirror(Tables):
    """No game is taken to be symmetric. A mirrored clip is on a stage of its own, so a difference can be learnt."""

    fighters: Tensor
    effects: Tensor

    def __init__(self, poses: int, effects: int, across: int) -> None:
        super().__init__()
        self.poses, self.across = poses, across
        self.register_buffer("fighters", torch.zeros(poses, 3))
        self.register_buffer("effects", torch.zeros(effects, 3))

    def adopt(self, codec: LayeredCodec) -> None:
        self.fill(fighters=_reflections(codec.fighters), effects=_reflections(codec.effects))

    def reflect(self, latents: Tensor, keys: Tensor) -> tuple[Tensor, Tensor]:
        """Clips [B, L, C, 1, 1] and their keys. Each player keeps its displays."""
        real = Description.unpack(latents)
        sprites = (real.rows * self.poses + real.poses[..., :PLAYERS]).long()
        others = torch.cat([self.fighters[sprites], self.effects[real.poses[..., PLAYERS:].long()]], dim=2)
        places = torch.stack([self.across - 1 - real.places[..., 0], real.places[..., 1]], dim=-1) + others[..., 1:]
        places = torch.where(others[..., :1] > 0, places, places[:, :, :PLAYERS].repeat(1, 1, 2, 1))
        mirrored = real._replace(places=places, poses=others[..., 0], camera=-real.camera, stage=-1 - real.stage)
        return mirrored.pack(), keys[..., MIRRORED]
