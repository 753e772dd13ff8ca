"""All that is neither a fighter nor a gauge, such as a stage that scrolls or a sign: four numbers for each frame."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ....episodes.frames import Size
from .config import SCENE_WIDTH

SCENE_IMAGES = 32
_HIDDEN, _FAINT = 64, 0.03


def _network(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, _HIDDEN), nn.SiLU(), nn.Linear(_HIDDEN, _HIDDEN), nn.SiLU(), nn.Linear(_HIDDEN, outputs)
    )


def bare(covers: Tensor) -> Tensor:
    """The fighters' covers [N, players, H, W] -> bool [N, 1, H, W]: the pixels that neither is on or next to."""
    return F.avg_pool2d(covers.sum(dim=1, keepdim=True), 3, 1, 1) < _FAINT


class Scenery(nn.Module):
    """A scene is the mean scene and a mix of some images. An autoencoder turns the mix into the four numbers."""

    images: Tensor
    """[images, 3 * H * W]: orthogonal, and each has a mean square of 1 or is blank."""
    scale: Tensor
    """How large a mix typically is."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        self.shape = (3, size[1], size[0])
        self.register_buffer("images", torch.zeros(SCENE_IMAGES, 3 * size[0] * size[1]))
        self.register_buffer("scale", torch.ones(()))
        self.encoder = _network(SCENE_IMAGES, SCENE_WIDTH).append(nn.Tanh())
        self.decoder = _network(SCENE_WIDTH, SCENE_IMAGES)
        # The survey fits it. Trained along with the fighters, whose errors are far larger, it learns nothing.
        self.requires_grad_(False)

    def mix_of(self, changes: Tensor) -> Tensor:
        """What frames add to the mean scene, [N, 3, H, W] or flat -> [N, images]."""
        return changes.flatten(1) @ self.images.T / (self.images.shape[1] * self.scale)

    def changes_of(self, mix: Tensor) -> Tensor:
        return (mix * self.scale @ self.images).view(-1, *self.shape)

    def describe(self, changes: Tensor, covers: Tensor) -> Tensor:
        scene: Tensor = self.encoder(self.mix_of(changes * bare(covers)))
        return scene

    def draw(self, scene: Tensor) -> Tensor:
        """[N, 4] -> what the scene adds to the mean one."""
        return self.changes_of(self.decoder(scene.clamp(-1, 1)))
