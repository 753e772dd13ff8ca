"""Finds fighters by the keys that they answer. A fighter is the blob whose motion tells what one player pressed.

One network guesses the keys from a blob's motion. Another says, from its look and a portrait, whether it is that
player's. They are trained as a mixture, so neither needs a label.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ....episodes.keys import PLAYERS, Key
from ....models.codecs.layered.codec import LayeredCodec, widen
from ....models.codecs.layered.sheet import vectors
from ....models.codecs.parts import LOOK_WIDTH
from ....models.identity import players_of
from ...config import CodecTraining
from ...objective import Objective, Update
from ...optimizers import Optimizer
from ...rng import BatchRng
from ..footage import Take
from .cutouts import blobs_of, premultiplied

_BLOBS, _SIDE, _WIDTH = 4, 16, 32
_SURE = 0.8


class Blobs(NamedTuple):
    """The largest of each moment, [N, blobs, ...]."""

    pictures: Tensor
    """uint8 [..., 16, 16, 6]: the blob in premultiplied RGBA, and then the foreground now and later."""
    areas: Tensor
    portraits: Tensor
    """[N, players, 64]."""
    keys: Tensor


def _largest(foreground: Tensor) -> Iterator[Tensor]:
    labels = blobs_of(widen(foreground[None])[0]) * foreground.int()
    areas = torch.bincount(labels.flatten())[1:]
    return (labels == 1 + label for label in areas.argsort(descending=True, stable=True)[:_BLOBS] if areas[label])


def _foreground(codec: LayeredCodec, frames: Tensor) -> Tensor:
    return codec.foreground(frames, codec.backdrop.locate(frames))[0]


def find_blobs(take: Take, codec: LayeredCodec, portraits: Mapping[str, Tensor]) -> Blobs:
    count, (now, later) = len(take.frames), (_foreground(codec, frames) for frames in (take.frames, take.later))
    pictures, areas = np.zeros((count, _BLOBS, _SIDE, _SIDE, 6), np.uint8), np.zeros((count, _BLOBS), np.float32)
    colours, masks = premultiplied(take.frames, now).numpy(), (255 * torch.stack([now, later], dim=-1)).byte().numpy()
    for moment in range(count):
        for number, blob in enumerate(mask.numpy().view(np.uint8) for mask in _largest(now[moment])):
            left, top, width, height = cv2.boundingRect(blob)
            side = 2 * max(width, height, _SIDE // 2)
            left, top = left + (width - side) // 2, top + (height - side) // 2
            box, square = (
                np.s_[max(top, 0) : top + side, max(left, 0) : left + side],
                np.zeros((side, side, 6), np.uint8),
            )
            part = np.dstack([colours[moment][box] * blob[box][..., None], masks[moment][box]])
            square[max(-top, 0) :, max(-left, 0) :][: part.shape[0], : part.shape[1]] = part
            # OpenCV averages at most four channels.
            for some in (np.s_[..., :4], np.s_[..., 4:]):
                pictures[moment, number][some] = cv2.resize(square[some], (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
            areas[moment, number] = np.count_nonzero(blob)
    players = players_of(take.identities, portraits).expand(count, -1, -1)
    return Blobs(torch.from_numpy(pictures), torch.from_numpy(areas), players, take.keys)


class Owners(nn.Module):
    def __init__(self, rates: Tensor) -> None:
        """`rates` [8] says how often each key is held."""
        super().__init__()
        self.motion = nn.Sequential(
            *(nn.Conv2d(3, _WIDTH // 2, 4, 2, 1), nn.SiLU(), nn.Conv2d(_WIDTH // 2, _WIDTH, 4, 2, 1), nn.SiLU()),
            *(nn.Flatten(), guess := nn.Linear(_WIDTH * (_SIDE // 4) ** 2, len(Key))),
        )
        self.look = nn.Sequential(nn.Conv2d(4, _WIDTH, 2, 2), nn.SiLU(), nn.Conv2d(_WIDTH, _WIDTH, 1), nn.SiLU())
        self.portrait = nn.Linear(LOOK_WIDTH, _WIDTH)
        for layer in (guess, self.portrait):
            nn.init.zeros_(layer.weight)
        guess.bias.data = rates.logit(1e-3)

    def whose(self, blobs: Blobs) -> Tensor:
        """[N, players, blobs]: the log of the chance that each is that player's fighter."""
        pixels = vectors(blobs.pictures[..., :4].flatten(0, 1).float()).permute(0, 3, 1, 2)
        weights = F.avg_pool2d(pixels[:, 3:], 2)
        embeddings = (self.look(pixels) * weights).sum(dim=(2, 3)) / weights.sum(dim=(2, 3)).clamp(min=1e-3)
        logits: Tensor = self.portrait(blobs.portraits) @ embeddings.view(*blobs.areas.shape, -1).mT
        return (logits + (blobs.areas + 1e-6).log()[:, None]).log_softmax(dim=-1)

    def error(self, blobs: Blobs) -> Tensor:
        masks = blobs.pictures[..., 3:].flatten(0, 1).permute(0, 3, 1, 2) / 64
        guesses = self.motion(masks).view(len(blobs.areas), 1, _BLOBS, -1).expand(-1, PLAYERS, -1, -1)
        pressed = (blobs.keys[:, :, None] > 0).float().expand_as(guesses)
        errors = F.binary_cross_entropy_with_logits(guesses, pressed, reduction="none").sum(dim=-1)
        return -(self.whose(blobs) - errors).logsumexp(dim=-1).mean()


class Ownership(Objective[Blobs]):
    def __init__(self, blobs: Sequence[Blobs], config: CodecTraining, seed: int) -> None:
        self.blobs = Blobs._make(map(torch.cat, zip(*blobs, strict=True)))
        self.owners = Owners((self.blobs.keys > 0).float().mean(dim=(0, 1)))
        super().__init__("codec", self.owners, config, seed)
        self.optimizers = {"loss": Optimizer(self.owners, config)}

    def load(self, rng: BatchRng, step: int) -> Blobs:
        moments = (rng.uniform() * len(self.blobs.areas)).long()
        return Blobs._make(part[moments] for part in self.blobs)

    def updates(self, step: int) -> Iterator[Update]:
        yield Update("loss", lambda blobs, _: self.owners.error(blobs))


def lone_fighters(take: Take, blobs: Blobs, codec: LayeredCodec, owners: Owners) -> Iterator[tuple[str, Tensor]]:
    """Premultiplied RGBA frames [H, W, 4] of one identity alone, from the moments at which the two do not touch."""
    chances, theirs = owners.whose(blobs).exp().max(dim=-1)
    apart = (theirs[:, 0] != theirs[:, 1]) & (chances.amin(dim=1) > _SURE)
    if apart.any():
        frames = take.frames[apart]
        for frame, foreground, numbers in zip(frames, _foreground(codec, frames), theirs[apart], strict=True):
            masks = list(_largest(foreground))
            for name, number in zip(take.identities, numbers.tolist(), strict=True):
                if number < len(masks):
                    yield name, premultiplied(frame, masks[number])
