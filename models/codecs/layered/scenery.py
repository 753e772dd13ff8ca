"""All that no other layer draws, such as a sign or a drifting cloud: four numbers for each frame."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ....episodes.frames import Size
from .config import SCENE_WIDTH
from .tables import Tables

SCENE_IMAGES = 32
_HIDDEN, _SPECK = 64, 0.5
_OPAQUE = 0.4
"""A scene hides the backdrop where it is this far from the usual one, as the decoder counts colours."""


def _network(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, _HIDDEN), nn.SiLU(), nn.Linear(_HIDDEN, _HIDDEN), nn.SiLU(), nn.Linear(_HIDDEN, outputs)
    )


def _near(side: int, reach: int, device: torch.device) -> Tensor:
    along = torch.arange(side, device=device)
    return ((along[:, None] - along).abs() <= reach).float()


def bare(covers: Tensor) -> Tensor:
    """Covers [N, n, H, W] -> bool [N, 1, H, W]: the pixels that none is on or next to. A speck is no cover."""
    reach = 1 + max(covers.shape[-1] // 64, 1)
    across, down = (_near(side, reach, covers.device) for side in covers.shape[:1:-1])
    return (down @ covers.sum(dim=1) @ across)[:, None] < _SPECK * (2 * reach + 1)


class Scenery(Tables):
    """A scene is a mix of some images, and an autoencoder turns the mix into the four numbers.

    The images are held against the usual backdrop, so that a sign is one scene wherever the camera is.
    """

    usual: Tensor
    """[3, H, W]: the mean of the backdrop's views."""
    images: Tensor
    """[up to 32 images, 3 * H * W]: orthogonal, and each has a mean square of 1 or is blank."""
    scale: Tensor
    """How large a mix typically is."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        self.shape = (3, size[1], size[0])
        self.register_buffer("images", torch.zeros(1, 3 * size[0] * size[1], dtype=torch.half))
        self.register_buffer("usual", torch.zeros(self.shape))
        self.register_buffer("scale", torch.ones(()))
        self.encoder = _network(SCENE_IMAGES, SCENE_WIDTH).append(nn.Tanh())
        self.decoder = _network(SCENE_WIDTH, SCENE_IMAGES)
        # The survey fits it. Trained along with the fighters, whose errors are far larger, it learns nothing.
        self.requires_grad_(False)

    def mix_of(self, changes: Tensor) -> Tensor:
        """What frames add to the usual backdrop, [N, 3, H, W] or flat -> [N, 32]."""
        mix = changes.flatten(1) @ self.images.float().T / (self.images.shape[1] * self.scale)
        return F.pad(mix, (0, SCENE_IMAGES - len(self.images)))

    def changes_of(self, mix: Tensor) -> Tensor:
        return (mix[:, : len(self.images)] * self.scale @ self.images.float()).view(-1, *self.shape)

    def in_front(self, changes: Tensor, backdrops: Tensor, distances: Tensor) -> Tensor:
        """What frames add to their `backdrops` -> what they add to the usual one, where they hide their own."""
        return torch.addcmul(changes, backdrops - self.usual, distances.clamp(max=1)[:, None])

    def describe(self, in_front: Tensor, covers: Tensor) -> Tensor:
        scene: Tensor = self.encoder(self.mix_of(in_front * bare(covers)))
        return scene

    def draw(self, scene: Tensor, backdrops: Tensor) -> Tensor:
        """The scenes [N, 4] over `backdrops` [N, 3, H, W]."""
        changes = self.changes_of(self.decoder(scene.clamp(-1, 1)))
        hidden = (changes.abs().amax(dim=1, keepdim=True) / _OPAQUE).clamp(max=1)
        # ONNX Runtime takes several times as long over `lerp`.
        return (changes + hidden * self.usual) + (1 - hidden) * backdrops
