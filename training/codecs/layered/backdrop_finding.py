"""Finds the stage behind the fighters from pixels alone: its camera, its panorama and the loop of its animation."""

from collections.abc import Callable, Sequence

import torch
from scipy.sparse.csgraph import connected_components
from torch import Tensor
from torch.nn import functional as F

from ....models.codecs.layered.backdrop import Backdrop
from ....models.codecs.layered.gauges import differ
from .camera_finding import find_cameras
from .footage import Recording, spread

_CAMERA_FRAMES, _PAINTED_FRAMES, _FEWEST_A_VIEW, _PROBES = 1200, 400, 10, 1024
_PACE, _MOST_LEAPS = 1 / 16, 0.005
"""A camera goes further than this share of the screen in under this share of frames, such as for a new round."""
_WORTH_A_CAMERA = 0.7
"""A camera must leave under this share of the pixels that a still picture gets wrong."""
_LONGEST_LOOP, _LOOP_FRAMES, _MOST_PICTURES = 128, 3000, 16
_DEEP, _TRUSTED_WRONG = 0.55, 0.25
_LEAST_ANIMATED = 0.005
"""The share of the screen that must change for there to be a loop, or a new picture in it."""

Hidden = Callable[[Recording, Tensor], Tensor]
"""A recording and some of its frames -> bool [N, H, W]: where something is in front of the stage."""


def find_backdrop(footage: Sequence[Recording], backdrop: Backdrop) -> None:
    frames = spread(footage, _CAMERA_FRAMES)
    still = frames.median(dim=0).values
    cameras, shifts, firsts = find_cameras(frames)
    _show(backdrop, frames, cameras, shifts, firsts)
    kept = _reached(_views(footage, backdrop), backdrop)
    firsts = (cameras[firsts, None] - cameras[kept]).abs().argmin(dim=1)
    _show(backdrop, frames, cameras[kept], shifts[kept], firsts)
    views = _views(footage, backdrop)
    leaps = torch.cat([backdrop.cameras[view].diff().abs() > _PACE * backdrop.size[0] for view in views])
    wrong = _wrong(frames, backdrop.draw(*backdrop.locate(frames)))
    if leaps.float().mean() > _MOST_LEAPS or wrong > _WORTH_A_CAMERA * _wrong(frames, still):
        _show(backdrop, still[None], torch.zeros(1), torch.zeros_like(shifts[:1]), firsts[:1] * 0)
        views = _views(footage, backdrop)
    loop, beats = _find_loop([_on_stage(*pair, backdrop) for pair in zip(footage, views, strict=True)])
    backdrop.fill(loop=loop, pictures=backdrop.pictures.expand(int(loop.max()) + 1, -1, -1, -1))
    _paint(footage, backdrop, views, beats, None)


def repaint(footage: Sequence[Recording], backdrop: Backdrop, hidden: Hidden) -> None:
    """Once fighters can be told from the stage. One that is often in a corner would otherwise be part of it."""
    cameras, beats = zip(*(backdrop.locate(recording.frames) for recording in footage), strict=True)
    _paint(footage, backdrop, list(map(backdrop.nearest, cameras)), [beat.long() for beat in beats], hidden)


def _show(backdrop: Backdrop, frames: Tensor, cameras: Tensor, shifts: Tensor, views: Tensor) -> None:
    """Gives it those cameras, and one picture from `frames` whose cameras have the numbers `views`."""
    lefts = shifts - shifts.min()
    pictures = _panorama(frames, lefts[views], lefts).nan_to_num()[None]
    backdrop.fill(cameras=cameras - cameras[len(cameras) // 2], lefts=lefts, pictures=pictures)
    _choose_probes(backdrop)


def _views(footage: Sequence[Recording], backdrop: Backdrop) -> list[Tensor]:
    return [backdrop.nearest(backdrop.locate(recording.frames)[0]) for recording in footage]


def _reached(views: Sequence[Tensor], backdrop: Backdrop) -> Tensor:
    """[cameras]: those that the camera glides among. A pattern that repeats suggests others, which it leaps to."""
    before, after = torch.cat([view[:-1] for view in views]), torch.cat([view[1:] for view in views])
    glided = torch.zeros(len(backdrop.cameras), len(backdrop.cameras), dtype=torch.bool)
    glided[before, after] = (backdrop.cameras[before] - backdrop.cameras[after]).abs() <= _PACE * backdrop.size[0]
    groups = torch.from_numpy(connected_components(glided.numpy(), directed=False)[1])
    return groups == groups[after].mode().values


def _wrong(frames: Tensor, drawn: Tensor) -> float:
    return float(differ(frames, drawn).float().mean())


def _choose_probes(backdrop: Backdrop, trusted: Tensor | bool = True) -> None:
    """Among the pixels [H, W] that are `trusted`, and that differ between views."""
    views = backdrop.views()
    varying = (differ(views.amax(dim=0), views.amin(dim=0)) & trusted).flatten().nonzero()[:, 0]
    backdrop.fill(probes=varying[torch.randperm(len(varying))[:_PROBES]].sort().values)


def _panorama(frames: Tensor, lefts: Tensor, every: Tensor, hidden: Tensor | None = None) -> Tensor:
    """The median of `frames` [N, H, W, 3] whose rows begin at `lefts` [N, H], wide enough for `every` such row."""
    count, height, width, _ = frames.shape
    seen = frames.float() if hidden is None else frames.float().masked_fill(hidden[..., None], torch.nan)
    canvas = torch.full((count, height, width + int(every.max()), 3), torch.nan)
    canvas.scatter_(2, (lefts[..., None] + torch.arange(width))[..., None].expand_as(seen), seen)
    return canvas.nanmedian(dim=0).values


def _paint(
    footage: Sequence[Recording], backdrop: Backdrop, views: list[Tensor], beats: list[Tensor], hidden: Hidden | None
) -> None:
    """Each picture from as many frames at every camera, since few show the stage's ends."""
    owners = torch.cat([torch.full_like(view, number) for number, view in enumerate(views)])
    times, cameras = torch.cat([torch.arange(len(view)) for view in views]), torch.cat(views)
    shown, quota = backdrop.loop[torch.cat(beats)], max(_PAINTED_FRAMES // len(backdrop.cameras), _FEWEST_A_VIEW)
    wrong = []
    for number, picture in enumerate(backdrop.pictures):
        groups = [((shown == number) & (cameras == view)).nonzero()[:, 0] for view in range(len(backdrop.cameras))]
        if not len(chosen := torch.cat([rows[torch.randperm(len(rows))[:quota]] for rows in groups]).sort().values):
            continue
        takes = [
            (footage[one], footage[one].frames[times[chosen[owners[chosen] == one]]])
            for one in torch.unique(owners[chosen])
        ]
        masks = None if hidden is None else torch.cat([hidden(*take) for take in takes])
        frames = torch.cat([frames for _, frames in takes])
        painted = _panorama(frames, backdrop.lefts[cameras[chosen]], backdrop.lefts, masks)
        picture.copy_(torch.where(painted.isnan(), picture, painted))
        beat = torch.full([len(frames)], backdrop.loop.tolist().index(number))
        wrong.append(differ(frames, backdrop.draw(backdrop.cameras[cameras[chosen]], beat)))
    # A clock's digits may come out differently in each picture, and would then outvote the animation.
    _choose_probes(backdrop, torch.cat(wrong).float().mean(dim=0) < _TRUSTED_WRONG)


def _on_stage(recording: Recording, views: Tensor, backdrop: Backdrop) -> Tensor:
    """uint8 [T, n, 3]: a grid of the stage's points that every camera shows."""
    width, height = backdrop.size
    step = max(round((width * height / (2 * _PROBES)) ** 0.5), 1)
    rows, across = torch.cartesian_prod(torch.arange(0, height, step), torch.arange(0, width, step)).T
    columns = backdrop.lefts.amax(dim=0)[rows] + across - backdrop.lefts[:, rows]
    inside = (columns < width).all(dim=0)
    pixels = (rows * width + columns)[:, inside][views]
    return recording.frames.flatten(1, 2).gather(1, pixels[..., None].expand(-1, -1, 3))


def _find_loop(videos: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
    """The picture in each beat of the animation, and each video's beats. A stage with no loop has one of each."""
    period = _period(videos)
    if period == 1:
        return torch.zeros(1, dtype=torch.long), [torch.zeros(len(video), dtype=torch.long) for video in videos]
    # A video that is shorter than the loop is filled with its own last frame.
    padded = (video[torch.arange(max(len(video) // period, 1) * period).clamp(max=len(video) - 1)] for video in videos)
    folded = [torch.unflatten(video, 0, (-1, period)).median(dim=0).values for video in padded]
    first = folded[max(range(len(videos)), key=lambda number: len(videos[number]))]
    offsets = [min(range(period), key=lambda by: _wrong(one.roll(by, dims=0), first)) for one in folded]
    cycle = torch.stack([one.roll(by, dims=0) for one, by in zip(folded, offsets, strict=True)]).median(dim=0).values
    new = differ(cycle, cycle.roll(1, dims=0)).float().mean(dim=1) > _LEAST_ANIMATED
    start = int(new.float().argmax())
    loop = F.pad(new.roll(-start)[1:].cumsum(dim=0), (1, 0))
    loop = loop * min(int(loop.max()) + 1, _MOST_PICTURES) // (loop.max() + 1)
    return loop, [(torch.arange(len(video)) + by - start) % period for video, by in zip(videos, offsets, strict=True)]


def _period(videos: Sequence[Tensor]) -> int:
    """The first lag after which the stage is much more like itself than a little sooner or later."""
    long = [video[: _LOOP_FRAMES // 4] for video in sorted(videos, key=len)[-4:] if len(video) > 2 * _LONGEST_LOOP]
    if not long:
        return 1
    lags = range(1, _LONGEST_LOOP + 2)
    changes = torch.tensor([sum(_wrong(video[lag::5], video[:-lag:5]) for video in long) / len(long) for lag in lags])
    dips = torch.minimum(changes.cummax(dim=0).values, changes.flip(0).cummax(dim=0).values.flip(0)) - changes
    if dips.max() < max(_LEAST_ANIMATED, 0.1 * float(changes.mean())):
        return 1
    lowest = dips == F.max_pool1d(dips[None], 3, 1, 1)[0]
    return int((lowest & (dips > _DEEP * dips.max())).float().argmax()) + 1
