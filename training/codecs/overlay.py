"""Learns a grid codec's displays. Nothing there finds the fighters, so a display is told from them by being slow."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from ...models.codecs.colours import differs
from ...models.codecs.grid import GridCodec
from ...models.codecs.overlay import Overlay
from .displays import Changes, count_successors, find_displays
from .footage import Take, read_footage, thinned
from .run import CodecRun

_MOST_SLOWNESS, _NEAR, _SOME = 0.25, 2, 200


def fit_overlay(codec: GridCodec, run: CodecRun) -> None:
    if codec.displays is not None:
        episodes = [episode for episode in run.episodes if episode.header.split == "train"]
        find_overlay(read_footage(episodes, codec.size, run.memory_gb), codec.displays)


def find_overlay(takes: Sequence[Take], displays: Overlay) -> None:
    usual = torch.cat([take.frames for take in thinned(takes, _SOME)]).median(dim=0).values

    def changes(take: Take) -> Changes:
        moving = differs(take.frames, take.later)
        near = F.max_pool2d(moving.float(), 2 * _NEAR + 1, 1, _NEAR) > 0
        masks = differs(take.frames, usual), ~moving, ~near
        return Changes(take.frames.flatten(1, 2), *(mask.flatten(1) for mask in masks))

    find_displays(list(map(changes, takes)), displays, _slow_pixels(takes))
    displays.palettes[:, 0] = usual.flatten(0, 1)[displays.pixels]
    shown = [displays.shown(torch.stack([take.frames, take.later], dim=1).flatten(0, 1)) for take in takes]
    count_successors(displays, *(torch.cat([some[part::2] for some in shown]) for part in (0, 1)))


def _slow_pixels(takes: Sequence[Take]) -> Tensor:
    """[pixels]. Slowness is the squared change over a chunk, as a share of the variance within an episode."""
    change, variance = torch.zeros(2, *takes[0].frames.shape[1:3])
    for take in takes:
        frames = take.frames.float()
        change += (frames - take.later).square().sum(dim=(0, 3))
        variance += (frames - frames.mean(dim=0)).square().sum(dim=(0, 3))
    return torch.lt(change, _MOST_SLOWNESS * variance).flatten()
