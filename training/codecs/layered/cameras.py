"""Finds a stage's camera from pixels alone, by sliding the edges in each row of its frames along a panorama of them.

The cameras, each row's rate and the panorama are fitted in turn. All are in half pixels, since a picture of half the
game's size moves by those.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

_BANDS, _ROUNDS = 6, 8
_FULL_EDGE = 8
"""In levels. A sharper edge counts no more, or the fighters would outweigh faint scenery."""
_RATES = torch.arange(97) / 64
_STILL_SHARE, _FIXED_EDGE, _LEAST_EXPLAINED = 0.95, 0.2, 0.4
_DOUBT = 0.2
"""A column that under this share of the frames show counts for less.

Where scenery repeats, some frames are first put a period off. They would stay there, since they agree with each other.
"""


def find_cameras(frames: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """uint8 [N, H, W, 3] -> the camera's places [n], each row's shift at them [n, H], and which each frame has."""
    height, width = frames.shape[1:3]
    edges, reach = (frames.float().mean(dim=-1).diff(dim=-1) / _FULL_EDGE).tanh(), 2 * width
    still = torch.zeros(1).long(), torch.zeros(1, height).long(), torch.zeros(len(frames)).long()
    usual = (edges - edges.mean(dim=0)).square().sum(dim=(1, 2)).argmin()
    spectra = torch.fft.rfft(edges, 3 * width)
    scores = _scores(spectra, _panorama(edges[usual][None], still[1]))
    # Any band of rows may be the one that shows the camera best.
    guesses = [band.sum(dim=1).argmax(dim=1) - reach for band in scores.tensor_split(_BANDS, dim=1)]
    cameras = max(guesses, key=lambda guess: float(_by_rate(scores, guess).amax(dim=1).sum()))
    places = torch.arange(-reach, reach)
    for turn in range(_ROUNDS):
        rates = _RATES[_by_rate(scores, cameras).argmax(dim=1)]
        if turn % 2:
            rates = _sharpest(edges, cameras, torch.unique(rates))
        shifts = (places[:, None] * rates).round().long().clamp(1 - reach, reach - 2)
        # A game rounds a slower row's shift in its own way, so one that is nearly right must not move the camera.
        judged, slower = scores.clone(), (rates != 0) & (rates != 1)
        if slower.any():
            judged[:, slower] = F.max_pool1d(scores[:, slower], 3, 1, 1)
        totals = judged.gather(2, (shifts.T + reach).expand(len(scores), -1, -1)).sum(dim=1)
        # A stage that keeps still scores the same at every camera.
        cameras = (totals - 1e-3 * places.abs()).argmax(dim=1) - reach
        shifts = _nudged(scores, cameras + reach, shifts, rates)
        if (cameras == cameras.mode().values).float().mean() > _STILL_SHARE:
            return still
        if not turn:
            edges = edges * _scrolling(edges, cameras)
            spectra = torch.fft.rfft(edges, 3 * width)
        doubt = _DOUBT * len(frames) * (turn < _ROUNDS - 1)
        scores = _scores(spectra, _panorama(edges, shifts[cameras + reach], doubt))
    # On a stage with few edges, a camera can follow the fighters. It then explains less than none does.
    at_rest = _scores(spectra, _panorama(edges, still[1].expand(len(edges), -1)))[..., reach].sum()
    moving = scores.gather(2, shifts[cameras + reach][..., None] + reach).sum()
    if moving < max(1.1 * at_rest, _LEAST_EXPLAINED * edges.square().sum()):
        return still
    # A game that is drawn at this size never stops between two pixels.
    step = 1 if (cameras % 2).float().mean() > 1 - _STILL_SHARE else 2
    taken = places[(places >= cameras.min() - 2) & (places <= cameras.max() + 2) & (places % step == 0)]
    return taken, shifts[taken + reach], (cameras[:, None] - taken).abs().argmin(dim=1)


def _scrolling(edges: Tensor, cameras: Tensor) -> Tensor:
    """[H, W - 1]: 0 near an edge that is there wherever the camera is. A health bar would hold its rows still."""
    _, which, counts = torch.unique(cameras, return_inverse=True, return_counts=True)
    fixed = torch.tensordot(1 / counts[which] / len(counts), edges, 1).abs() > _FIXED_EDGE
    return 1 - F.max_pool1d(fixed.float(), 5, 1, 2)


def _piled(edges: Tensor, shifts: Tensor) -> tuple[Tensor, Tensor]:
    """The sums of `edges` [N, H, W - 1] at their rows' `shifts` [N, H], and their counts, as [H, 6W] each."""
    height, width = edges.shape[1], edges.shape[2] + 1
    columns = (shifts[..., None] + 2 * (width + torch.arange(width - 1))).transpose(0, 1).flatten(1)
    values, zeros = edges.transpose(0, 1).flatten(1), torch.zeros(height, 6 * width)
    return zeros.scatter_add(1, columns, values), zeros.scatter_add(1, columns, torch.ones_like(values))


def _panorama(edges: Tensor, shifts: Tensor, doubt: float = 0) -> Tensor:
    """[phases, H, 3W]: the mean of what is `_piled`, and of `doubt` blank frames."""
    # A column that few frames show leans on its neighbours.
    sums, counts = (part + 0.05 * (part.roll(1, 1) + part.roll(-1, 1)) for part in _piled(edges, shifts))
    return torch.unflatten(sums / (counts + doubt).clamp(min=1e-6), 1, (-1, 2)).permute(2, 0, 1)


def _scores(spectra: Tensor, panorama: Tensor) -> Tensor:
    """[N, H, shifts]: by how much the panorama, moved that far, lessens each row's squared error."""
    width = panorama.shape[-1] // 3
    running = F.pad(panorama.square().cumsum(dim=-1), (1, 0))
    energies = running[..., width - 1 : 3 * width - 1] - running[..., : 2 * width]
    products = (torch.fft.irfft(spectra.conj() * torch.fft.rfft(phase), 3 * width) for phase in panorama)
    scores = [2 * product[..., : 2 * width] - energy for product, energy in zip(products, energies, strict=True)]
    return torch.stack(scores, dim=-1).flatten(-2)


def _by_rate(scores: Tensor, cameras: Tensor) -> Tensor:
    """[H, rates]: each row's score, were it to move at that share of the `cameras` [N]."""
    reach = scores.shape[2] // 2
    shifts = ((cameras[:, None] * _RATES).round().long() + reach).clamp(0, 2 * reach - 1)
    return _with_neighbours(scores.gather(2, shifts[:, None].expand(-1, scores.shape[1], -1)).sum(dim=0))


def _with_neighbours(totals: Tensor) -> Tensor:
    """[H, rates]. A row with few edges of its own goes with its neighbours, and then with the rest of the picture."""
    return totals + F.avg_pool1d(totals.T, 9, 1, 4).T / 2 + 0.02 * totals.mean(dim=0)


def _sharpest(edges: Tensor, cameras: Tensor, rates: Tensor) -> Tensor:
    """[H]: of those `rates`, the one that blurs a row's panorama least. Its scores favour the rate that it has."""
    height, reach = edges.shape[1], 2 * (edges.shape[2] + 1)
    shifts = (rates[:, None] * cameras).round().long().clamp(1 - reach, reach - 2)
    piles = (_piled(edges, some[:, None].expand(-1, height)) for some in shifts)
    explained = torch.stack([(sums.square() / counts.clamp(min=1)).sum(dim=1) for sums, counts in piles], dim=1)
    return rates[_with_neighbours(explained).argmax(dim=1)]


def _nudged(scores: Tensor, places: Tensor, shifts: Tensor, rates: Tensor) -> Tensor:
    """At each place, the slower rows of one rate move to what suits them all."""
    reach, nudges = scores.shape[2] // 2, torch.tensor([0, -1, 1])
    by_place = torch.zeros(len(shifts), *shifts.shape[1:], len(nudges))
    by_place.index_add_(0, places, scores.gather(2, shifts[places][..., None] + nudges + reach))
    best = ((rates[:, None] == rates).float() @ by_place).argmax(dim=-1)
    return shifts + nudges[best] * ((rates != 0) & (rates != 1))
