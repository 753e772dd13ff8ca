"""Finds a stage's camera from pixels alone, by sliding each row of many frames along the same row of one frame."""

import torch
from torch import Tensor
from torch.nn import functional as F

_REACH = 0.6
"""Of the screen's width: how far the camera may go to either side of its usual place."""
_MISMATCH = 12
"""No pixel counts for more grey levels than this, or a fighter would outweigh the stage."""
_BANDS, _ROUNDS, _USUAL_FRAMES, _ALIKE_ONE_IN, _FEWEST_FRAMES = 8, 3, 30, 25, 2
_RATES = torch.arange(65) / 16
_GROUND_SHARE, _GROUND_RATE = 0.15, 0.9
"""The ground is the fastest rows that hold this share of the evidence, and rows that go nearly as fast."""
_NUDGES = torch.tensor([0, -1, 1, -2, 2])


def find_cameras(frames: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """uint8 [N, H, W, 3] -> the camera's places [n], each row's shift at them [n, H], and each frame's place's number.

    Places are in pixels of the fastest rows, which are the ground that the fighters stand on.
    """
    costs = _costs(frames)
    reach, loose = costs.shape[-1] // 2, -F.max_pool1d(-costs, 3, 1, 1)
    # Any band of rows may be the one that shows the camera best.
    fits = [_fit(costs, loose, band.sum(dim=1).argmin(dim=-1) - reach) for band in costs.tensor_split(_BANDS, dim=1)]
    _, cameras, rates = min(fits, key=lambda fit: fit[0])
    places, counts = torch.unique(cameras, return_counts=True)
    places = places[counts >= min(_FEWEST_FRAMES, int(counts.max()))]
    alike, shifts = (rates[:, None] == rates).float(), []
    for place in places:
        tried = ((rates * place).round().long()[:, None] + _NUDGES * (rates > 0)[:, None]).clamp(-reach, reach)
        best = (alike @ costs[cameras == place].sum(dim=0).gather(1, tried + reach)).argmin(dim=1, keepdim=True)
        shifts.append(tried.gather(1, best)[:, 0])
    return (
        places.float(),
        torch.stack(shifts),
        (cameras[:, None] - places).abs().argmin(dim=1),
    )


def _costs(frames: Tensor) -> Tensor:
    """[N, H, shifts]: how far each row is from the most usual frame's, had the camera moved by that much."""
    grey, width = ((frames.short() * torch.tensor([1, 2, 1]).short()).sum(dim=-1) // 4).short(), frames.shape[2]
    some, reach = grey[:: max(len(grey) // _USUAL_FRAMES, 1)], round(_REACH * width)
    apart = torch.stack([(grey - one).abs_().clamp_(max=_MISMATCH).sum(dim=(1, 2)) for one in some])
    nearest = apart.topk(max(len(grey) // _ALIKE_ONE_IN, 1), largest=False)
    # The median of the frames most like it has no fighters.
    usual = grey[nearest.indices[apart.sum(dim=1).argmin()]].median(dim=0).values
    costs = []
    for shift in range(-reach, reach + 1):
        ours, theirs = (slice(max(side, 0), width + min(side, 0)) for side in (-shift, shift))
        errors = (grey[..., ours] - usual[:, theirs]).abs_().clamp_(max=_MISMATCH)
        costs.append(errors.sum(dim=-1, dtype=torch.int16) / errors.shape[-1])
    return torch.stack(costs, dim=-1)


def _fit(costs: Tensor, loose: Tensor, cameras: Tensor) -> tuple[float, Tensor, Tensor]:
    """In turn, each row's rate from the `cameras` [N], and those from the rates. Returns the cost and both.

    A slow row is rounded to whole pixels in its own way, so it is judged by the `loose` costs, which forgive one.
    """
    reach, rows, both = costs.shape[-1] // 2, costs.shape[1], costs + loose
    for _ in range(_ROUNDS):
        shifts = (cameras[:, None] * _RATES).round().long()
        # Beyond reach, a row is as wrong as at any wrong shift.
        met = both.gather(2, (shifts.clamp(-reach, reach) + reach)[:, None].expand(-1, rows, -1))
        by_rate = torch.where(shifts[:, None].abs() > reach, both.mean(dim=2, keepdim=True), met).sum(dim=0)
        gains, rates = by_rate[:, 0] - by_rate.amin(dim=1), _RATES[by_rate.argmin(dim=1)]
        fastest = rates[(gains @ (rates[:, None] >= rates).float()) >= _GROUND_SHARE * gains.sum()].max()
        fastest = fastest.clamp(min=_RATES[1])
        rates = (rates / fastest).clamp(max=1)
        shifts = (rates[:, None] * torch.arange(-reach, reach + 1)).round().long() + reach
        judged = torch.where(rates[:, None] >= _GROUND_RATE, costs, loose)
        by_camera = judged.gather(2, shifts.expand(len(costs), -1, -1)).sum(dim=1)
        # A stage that keeps still costs the same at every camera.
        cameras = (by_camera + 1e-4 * torch.arange(-reach, reach + 1).abs()).argmin(dim=1) - reach
    chosen = shifts.T[cameras + reach, :, None]
    return float(both.gather(2, chosen).sum()), cameras, rates
