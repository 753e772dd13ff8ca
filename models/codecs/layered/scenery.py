"""All that no other layer draws, such as a sign or a drifting cloud: four numbers for each frame."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ....episodes.frames import Size
from .config import SCENE_WIDTH
from .tables import Tables

SCENE_IMAGES = 32
_HIDDEN, _FAINT = 64, 0.27


def _network(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, _HIDDEN), nn.SiLU(), nn.Linear(_HIDDEN, _HIDDEN), nn.SiLU(), nn.Linear(_HIDDEN, outputs)
    )


def _near(side: int, reach: int, device: torch.device) -> Tensor:
    along = torch.arange(side, device=device)
    return ((along[:, None] - along).abs() <= reach).float()


def bare(covers: Tensor) -> Tensor:
    """Covers [N, n, H, W] -> bool [N, 1, H, W]: the pixels that none is on or next to."""
    reach = max(covers.shape[-1] // 64, 1)
    across, down = (_near(side, reach, covers.device) for side in covers.shape[:1:-1])
    return (down @ covers.sum(dim=1) @ across)[:, None] < _FAINT


class Scenery(Tables):
    """A scene is the backdrop and a mix of some images. An autoencoder turns the mix into the four numbers."""

    images: Tensor
    """[up to 32 images, 3 * H * W]: orthogonal, and each has a mean square of 1 or is blank."""
    scale: Tensor
    """How large a mix typically is."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        self.shape = (3, size[1], size[0])
        self.register_buffer("images", torch.zeros(1, 3 * size[0] * size[1], dtype=torch.half))
        self.register_buffer("scale", torch.ones(()))
        self.encoder = _network(SCENE_IMAGES, SCENE_WIDTH).append(nn.Tanh())
        self.decoder = _network(SCENE_WIDTH, SCENE_IMAGES)
        # The survey fits it. Trained along with the fighters, whose errors are far larger, it learns nothing.
        self.requires_grad_(False)

    def mix_of(self, changes: Tensor) -> Tensor:
        """What frames add to the backdrop, [N, 3, H, W] or flat -> [N, 32]."""
        mix = changes.flatten(1) @ self.images.float().T / (self.images.shape[1] * self.scale)
        return F.pad(mix, (0, SCENE_IMAGES - len(self.images)))

    def changes_of(self, mix: Tensor) -> Tensor:
        return (mix[:, : len(self.images)] * self.scale @ self.images.float()).view(-1, *self.shape)

    def describe(self, changes: Tensor, covers: Tensor) -> Tensor:
        scene: Tensor = self.encoder(self.mix_of(changes * bare(covers)))
        return scene

    def draw(self, scene: Tensor) -> Tensor:
        """[N, 4] -> what the scene adds to the backdrop."""
        return self.changes_of(self.decoder(scene.clamp(-1, 1)))
