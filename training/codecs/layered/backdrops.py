"""Learns the backdrop: which episodes share a stage, each stage's camera, and its panorama with no fighter on it."""

from collections.abc import Sequence
from functools import reduce

import torch
from torch import Tensor

from ....models.codecs.colours import around, beyond, differs
from ....models.codecs.layered.backdrop import Backdrop
from ..footage import Take, thinned
from .cameras import find_cameras

_FRAMES, _SAMPLES, _PROBES, _FEWEST_TAKES = 600, 96, 768, 3
_OFTEN = 0.05
"""A share of the frames, or of a row, that is more than chance."""
_OTHER_STAGE = 0.1
"""Two episodes are on different stages if this share of their pixels never have a colour in common."""
_ANIMATED_SHARE, _CLEAR_SHARE = 0.2, 0.1
"""A colour that a pixel shows as often as this belongs to the stage. The second is once the fighters are left out."""


def find_backdrop(takes: Sequence[Take], backdrop: Backdrop) -> None:
    height, width = backdrop.sources.shape[1:]
    frames = [torch.cat([take.frames for take in thinned(stage, _FRAMES)]) for stage in _stages(takes)]
    tables: list[tuple[Tensor, ...]] = []
    views, pixels = [], 0
    for stage, some in enumerate(frames):
        cameras, shifts, places = find_cameras(some)
        views.append(places + sum(len(table[1]) for table in tables))
        # A still stage needs no columns between its pixels.
        step, shifts = 1 + (len(cameras) > 1), shifts - shifts.amin(dim=0)
        wide = step * width + int(shifts.max())
        sources = pixels + wide * torch.arange(height)[:, None] + step * torch.arange(width)
        tables.append((sources[None], torch.full_like(cameras, stage), cameras / 2, shifts))
        pixels += wide * height
    sources, stages, cameras, shifts = map(torch.cat, zip(*tables, strict=True))
    backdrop.fill(sources=sources, scrolls=torch.ones_like(sources), stages=stages, cameras=cameras, shifts=shifts)
    backdrop.fill(colours=torch.zeros(3, pixels, 3))
    repaint(backdrop, torch.cat(frames), torch.cat(views))
    if len(cameras) > len(frames):
        for stage, (some, theirs) in enumerate(zip(frames, views, strict=True)):
            _fix_to_screen(backdrop, stage, some, theirs)
        repaint(backdrop, torch.cat(frames), torch.cat(views))


def repaint(backdrop: Backdrop, frames: Tensor, views: Tensor, hidden: Tensor | None = None) -> None:
    """Its colours, from those pixels of uint8 `frames` [N, H, W, 3] that are not `hidden` [N, H, W]."""
    pixels, random = backdrop.colours.shape[1], torch.Generator().manual_seed(0)
    samples, counts = torch.zeros(_SAMPLES, pixels, 3, dtype=torch.uint8), torch.zeros(pixels, dtype=torch.long)
    for frame in torch.randperm(len(frames), generator=random).tolist():
        stage = backdrop.stages[views[frame]]
        places = (backdrop.sources[stage] + backdrop.scrolls[stage] * backdrop.shifts[views[frame], :, None]).long()
        wanted = counts[places] < _SAMPLES
        wanted &= True if hidden is None else ~hidden[frame]
        places = places[wanted]
        samples[counts[places], places] = frames[frame][wanted]
        counts[places] += 1
    colours, seen = _usual(samples, counts, _ANIMATED_SHARE if hidden is None else _CLEAR_SHARE), counts > 0
    if hidden is None:
        # What no frame shows is like the pixel before it.
        backdrop.colours[:] = colours[:, (torch.arange(pixels) * seen).cummax(dim=0).values]
    else:
        backdrop.colours[:, seen] = colours[:, seen]
    some = backdrop.draw(torch.randperm(len(backdrop.cameras), generator=random)[:64]).flatten(1, 2)
    varied = differs(some, some.roll(1, 0)).float().mean(dim=0) + 1e-6
    count = min(_PROBES, len(varied)) if len(backdrop.cameras) > 1 else 1
    backdrop.fill(probes=torch.multinomial(varied, count, generator=random))


def _usual(samples: Tensor, counts: Tensor, share: float = _ANIMATED_SHARE) -> Tensor:
    """The first `counts` [n] of `samples` [S, n, 3] -> `Backdrop.colours`."""
    known, (low, high) = torch.arange(len(samples))[:, None] < counts, around(samples, samples)
    alike = torch.stack([(known & ~beyond(samples, *ends)).sum(dim=0) for ends in zip(low, high, strict=True)]) * known
    commonest = samples[alike.argmax(dim=0), torch.arange(len(counts))]
    near = (known & ~differs(samples, commonest))[..., None]
    usual = ((samples * near).sum(dim=0) / near.sum(dim=0).clamp(min=1)).round().byte()
    shown = torch.where((alike > (share * counts).clamp(min=2))[..., None], samples, usual)
    return torch.stack([usual, *around(shown.amin(dim=0), shown.amax(dim=0))])


def _fix_to_screen(backdrop: Backdrop, stage: int, frames: Tensor, views: Tensor) -> None:
    """Gives a pixel of its own to each place that a fixed colour fits better, such as the frame of a health bar."""
    some = frames[:: max(len(frames) // _SAMPLES, 1)].flatten(1, 2)
    usual = _usual(some, torch.full(some.shape[1:2], len(some)))[0].view_as(frames[0])
    still, scrolled = (differs(frames, drawn).float().mean(dim=0) for drawn in (usual, backdrop.draw(views)))
    fixed, follows = still + _OFTEN < scrolled, 2 * scrolled < still
    # The inside of a long bar fits both ways as badly. It goes with the rest of its row.
    rows = fixed.float().mean(dim=1) > (follows & (still > _OFTEN)).float().mean(dim=1) + _OFTEN
    fixed, pixels = fixed | (rows[:, None] & ~follows), backdrop.colours.shape[1]
    backdrop.sources[stage][fixed] = pixels + torch.arange(int(fixed.sum()), dtype=torch.int32)
    backdrop.scrolls[stage][fixed] = 0
    backdrop.fill(colours=torch.cat([backdrop.colours, usual[fixed].expand(3, -1, -1)], dim=1))


def _stages(takes: Sequence[Take]) -> list[list[Take]]:
    """Each pixel of a take has a set of colours, kept as the bits of their hashes. Takes link where those meet."""
    sets = []
    for take in takes:
        levels = take.frames[:: max(len(take.frames) // 8, 1), ::2, ::2].long() // 32
        bits = 1 << (levels * torch.tensor([1, 11, 23])).sum(dim=-1).flatten(1) % 61
        sets.append(reduce(torch.bitwise_or, bits))
    colours = torch.stack(sets)
    apart = torch.stack([((colours & one) == 0).float().mean(dim=1) for one in colours])
    linked = (apart < _OTHER_STAGE).float()
    for _ in range(len(takes).bit_length()):
        linked = (linked @ linked).clamp(max=1)
    # Too few takes cannot tell a stage from a fighter who stands on it.
    sizes = linked.sum(dim=1)
    nearest = (apart + (sizes < min(_FEWEST_TAKES, int(sizes.max())))).argmin(dim=1)
    firsts = linked.argmax(dim=1)[nearest].tolist()
    return [[take for take, its in zip(takes, firsts, strict=True) if its == first] for first in sorted(set(firsts))]
