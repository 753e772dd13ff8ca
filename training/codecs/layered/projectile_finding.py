"""Finds a game's projectile from pixels alone: bright colours that move, clear of both fighters, and fly one way."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from ....models.codecs.layered.codec import LayeredCodec
from ....models.codecs.layered.gauges import differ
from ....models.codecs.layered.palettes import COLOURS
from ....models.codecs.layered.scenery import bare
from ....models.codecs.layered.windows import cut
from ....models.identity import players_of
from .footage import Recording

_CHECK_EVERY, _GAP, _CONTRAST = 8, 2, 48
_STRAY_SHARE, _FEWEST_FRAMES = 0.2, 0.002
"""A projectile's colour moves clear of the fighters in this share of its pixels, and in this share of all frames."""
_FEWEST_FLIGHTS, _MOST_FLIGHTS, _LEAST_FRAMES, _LEAST_PACE, _STEADY_SHARE = 4, 60, 5, 1 / 256, 0.7
"""The pace is in screens a frame."""


def find_projectile(footage: Sequence[Recording], looks: Mapping[str, Tensor], codec: LayeredCodec) -> None:
    """Fills the codec's projectiles, if the game has any. Its palettes must hold only what is surely the fighters'."""
    projectiles, (colours, area) = codec.projectiles, _stray_colours(footage, looks, codec)
    if not colours.any():
        return
    projectiles.fill(colours=colours, area=area)
    sightings, steady = {-1: list[Tensor](), 1: list[Tensor]()}, list[bool]()
    for recording in footage:
        if len(steady) < _MOST_FLIGHTS:
            steady += _watch(recording, players_of(recording.identities, looks), codec, sightings)
    if sum(steady) < max(_FEWEST_FLIGHTS, _STEADY_SHARE * len(steady)) or not any(sightings.values()):
        projectiles.fill(colours=torch.zeros(COLOURS))
        return
    # One that was seen flying only one way is taken to be its own mirror image.
    sprites = [
        _sprite(torch.cat(sightings[way])) if sightings[way] else _sprite(torch.cat(sightings[-way])).flip(-1)
        for way in (-1, 1)
    ]
    projectiles.fill(sprites=torch.stack(sprites))


def _stray_colours(
    footage: Sequence[Recording], looks: Mapping[str, Tensor], codec: LayeredCodec
) -> tuple[Tensor, Tensor]:
    """[colours], and the usual count of their pixels in a frame that has one."""
    seen, strayed, frames, counts = torch.zeros(COLOURS), torch.zeros(COLOURS), torch.zeros(COLOURS), []
    for recording in footage:
        if not len(now := recording.frames[_GAP::_CHECK_EVERY]):
            continue
        layers, before = codec.layers(now), recording.frames[:-_GAP:_CHECK_EVERY]
        covers = codec.covers(layers, players_of(recording.identities, looks).expand(len(now), -1, -1))[0]
        clear = F.max_pool2d(covers.sum(dim=1), 5, 1, 2) < 0.2
        stray = clear & (layers.distances > _CONTRAST) & differ(now, before)
        numbered = layers.colours + COLOURS * torch.arange(len(now))[:, None, None]
        each = torch.bincount(numbered[layers.distances > 0], minlength=len(now) * COLOURS).view(-1, COLOURS)
        seen += each.sum(dim=0)
        strayed += torch.bincount(layers.colours[stray], minlength=COLOURS)
        frames += torch.bincount(torch.unique(numbered[stray]) % COLOURS, minlength=COLOURS)
        counts.append(each.short())
    total = sum(map(len, counts))
    colours = (strayed > _STRAY_SHARE * seen) & (frames > _FEWEST_FRAMES * total)
    if not colours.any():
        return colours.float(), torch.ones(())
    areas = torch.cat([each[:, colours].sum(dim=1) for each in counts]).sort().values
    # The median pixel's frame, so that many frames with a speck do not count.
    return colours.float(), areas[torch.searchsorted(areas.cumsum(dim=0), areas.sum() // 2)].float()


def _watch(recording: Recording, looks: Tensor, codec: LayeredCodec, sightings: dict[int, list[Tensor]]) -> list[bool]:
    """Whether each long flight goes one way. Adds, by heading, windows [n, 7, side, side] that show one alone."""
    projectiles, spots, cameras = codec.projectiles, [], []
    for frames in torch.split(recording.frames, 64):
        layers = codec.layers(frames)
        spots.append(projectiles.sight(projectiles.cover(layers.colours, layers.distances)))
        cameras.append(layers.cameras)
    views, window, steady = F.pad(torch.cat(cameras)[:, None], (0, 1)), (projectiles.side,) * 2, []
    for flight in projectiles.flights(torch.cat(spots) + views[:, None]):
        if len(flight) < _LEAST_FRAMES:
            continue
        path = torch.tensor(flight)
        times, paces = path[:, 0].long(), path[:, 1].diff() / codec.size[0]
        heading = 1 if paces.sum() > 0 else -1
        steady.append(bool((heading * paces).median() >= _LEAST_PACE))
        layers, places = codec.layers(recording.frames[times]), path[:, 1:] - views[times]
        covers = codec.covers(layers, looks.expand(len(times), -1, -1))[0].sum(dim=1, keepdim=True)
        whole = cut(bare(covers).float(), places, window).flatten(1).amin(dim=1) > 0.9
        images = [layers.backdrops + layers.changes, layers.backdrops, layers.distances[:, None].clamp(max=1)]
        sightings[heading] += [cut(torch.cat(images, dim=1), places, window)[whole]] if whole.any() else []
    return steady


def _sprite(windows: Tensor) -> Tensor:
    """A pixel's cover is the share of the stage's variation that no longer shows through it."""
    frames, backdrops, changed = torch.split(windows, 3, dim=1)
    varied = backdrops - backdrops.mean(dim=0)
    through = (frames * varied).sum(dim=(0, 1)) / varied.square().sum(dim=(0, 1)).clamp(min=1e-6)
    usual = changed.mean(dim=0)
    # On a plain stage nothing varies, and a pixel that changes is covered.
    cover = torch.where(varied.square().mean(dim=(0, 1)) > 1e-3, (1 - through).clamp(0, 1), usual) * (usual > 0.3)
    return torch.cat([(frames.mean(dim=0) - (1 - cover) * backdrops.mean(dim=0)) * (usual > 0.3), cover])
