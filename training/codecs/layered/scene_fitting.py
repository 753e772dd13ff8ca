"""Fits the layered codec's scenery to the pixels that the fighters leave bare."""

import math
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from ....models.codecs.layered.codec import LayeredCodec
from ....models.codecs.layered.scenery import SCENE_IMAGES, Scenery, bare
from ....models.identity import players_of
from .footage import Recording

_MOST_PIXELS, _PAIR_GAP, _GUESSES = 12_000_000, 2, 5
_BATCH, _RATE, _NOISE = 128, 0.006, 0.04
_SLOW_WEIGHT, _PLAIN_WEIGHT = 1e-3, 1e-4
"""Against a pixel's squared error. The first keeps the numbers steady, and the second leaves spare ones at zero."""
_LEAST_SCALE, _FAINTEST = 0.002, 0.02
_ENDING_FRAMES = 64
_APART, _FARTHEST = 5, 1.5
"""Two scenes are kept this many times their pixels' distance apart, or a large sign could be a small step."""


def fit_scenery(footage: Sequence[Recording], looks: Mapping[str, Tensor], codec: LayeredCodec, steps: int) -> None:
    """The codec must have its backdrop, gauges and palettes."""
    codec.scenery.usual.copy_(codec.pixels(codec.backdrop.views()).mean(dim=0))
    scenery, (changes, seen) = codec.scenery, _pairs(footage, looks, codec)
    guessed = changes = changes.mul_(seen)
    # The scenery's principal components. What a fighter hides is guessed from them, again and again.
    for _ in range(_GUESSES):
        _, strengths, images = torch.svd_lowrank(guessed.flatten(1), min(SCENE_IMAGES, len(guessed)))
        scenery.fill(images=images.T[strengths >= _FAINTEST * strengths[0]] * len(images) ** 0.5)
        scenery.scale.copy_((strengths.square().sum() / guessed.numel() / SCENE_IMAGES).sqrt().clamp(min=_LEAST_SCALE))
        guessed = torch.where(seen, changes, scenery.changes_of(scenery.mix_of(guessed)))
    mixes = (scenery.mix_of(part).view(-1, 2, SCENE_IMAGES) for part in (changes, guessed))
    _fit_autoencoder(scenery, steps, *mixes)


def _pairs(footage: Sequence[Recording], looks: Mapping[str, Tensor], codec: LayeredCodec) -> tuple[Tensor, Tensor]:
    """Pairs of frames a moment apart, one after the other: what they add to the backdrop, and where they are bare.

    Half are from where a recording ends, since signs are shown there.
    """
    count, total = _MOST_PIXELS // math.prod(codec.size) // 4, sum(len(part.frames) for part in footage)
    changes, seen = [], []
    for recording in footage:
        length = len(recording.frames)
        anywhere = torch.randint(length, [math.ceil(count * length / total)])
        late = length - 1 - torch.randint(min(length, _ENDING_FRAMES), [math.ceil(count / len(footage))])
        times = (torch.cat([anywhere, late])[:, None] + torch.tensor([0, _PAIR_GAP])).clamp(max=length - 1).flatten()
        layers = codec.layers(recording.frames[times])
        covers = codec.covers(layers, players_of(recording.identities, looks).expand(len(times), -1, -1))
        changes.append(codec.scenery.in_front(layers.changes, layers.backdrops, layers.distances))
        seen.append(bare(torch.cat(covers, dim=1)))
    return torch.cat(changes), torch.cat(seen)


@torch.enable_grad()
def _fit_autoencoder(scenery: Scenery, steps: int, inputs: Tensor, targets: Tensor) -> None:
    """These are mixes [N, 2, images]: with holes where the fighters are, and with those filled."""
    optimizer = torch.optim.Adam(scenery.requires_grad_().parameters(), _RATE, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for rows in torch.randint(len(inputs), (steps, _BATCH)):
        scene = scenery.encoder(inputs[rows])
        error = (scenery.decoder(scene + _NOISE * torch.randn_like(scene)) - targets[rows]).square()
        cost = _SLOW_WEIGHT * scene.diff(dim=1).abs() + _PLAIN_WEIGHT * scene.square().mean(dim=1, keepdim=True)
        wanted = (_APART * scenery.scale * torch.linalg.vector_norm(targets[rows].diff(dim=0), dim=-1)).clamp(
            max=_FARTHEST
        )
        crowding = F.relu(wanted - torch.linalg.vector_norm(scene.diff(dim=0), dim=-1)).square()
        optimizer.zero_grad()
        (error.mean() + crowding.mean() + cost.sum(dim=-1).mean() / (SCENE_IMAGES * scenery.scale**2)).backward()
        optimizer.step()
        schedule.step()
    scenery.requires_grad_(False).zero_grad()
