"""Figures with 95% intervals, and paired differences.

The sequence is the unit of chance, since the frames and hits of one sequence are not independent. Each sequence's pull
on a figure is added up first, and the variance is taken over those sums.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtrit

from ...episodes.stored import Config
from .measures import Statistic
from .samples import Series

_UPPER = 0.975
_Z = float(ndtri(_UPPER))


class Figure(Config):
    value: float
    low: float | None
    high: float | None
    """None where one sequence is all there is."""
    sequences: int

    def within(self, least: float, most: float) -> "Figure":
        if self.low is None or self.high is None:
            return self
        low, high = min(max(self.low, least), self.value), max(min(self.high, most), self.value)
        return self.model_copy(update={"low": float(low), "high": float(high)})

    def text(self, signed: bool = False) -> str:
        style = f"{'+' * signed}.{3 if abs(self.value) < 2 else 1}f"
        return f"{self.value:{style}}" + ("" if self.low is None else f" [{self.low:{style}}, {self.high:{style}}]")


class _Estimate(NamedTuple):
    value: float
    pulls: Series
    """How far each sample moves the value."""


def figure(series: Series, statistic: Statistic) -> Figure:
    estimate = _estimate(series, statistic)
    if statistic != "share":
        return _with_margin(estimate)
    # Wilson's interval, for as many independent trials as would vary this much. It stays honest at 0 and 1.
    share, (variance, count) = estimate.value, _variance(estimate.pulls)
    trials = min(share * (1 - share) / variance, len(series.values)) if variance > 1e-15 else count
    margin = _Z * np.sqrt(share * (1 - share) / trials + (_Z / trials / 2) ** 2)
    low, high = np.clip((share + _Z**2 / trials / 2 + np.array([-margin, margin])) / (1 + _Z**2 / trials), 0, 1)
    return Figure(value=share, low=min(low, share), high=max(high, share), sequences=count)


def difference(series: Series, baseline: Series, statistic: Statistic) -> Figure:
    """Paired: what a sequence does to both figures cancels."""
    estimate, other = _estimate(series, statistic), _estimate(baseline, statistic)
    sequences = np.concatenate([series.sequences, baseline.sequences])
    pulls = np.concatenate([estimate.pulls.values, -other.pulls.values])
    return _with_margin(_Estimate(estimate.value - other.value, Series(sequences, pulls)))


def _estimate(series: Series, statistic: Statistic) -> _Estimate:
    values = series.values
    if statistic != "median":
        return _Estimate(float(values.mean()), series._replace(values=(values - values.mean()) / len(values)))
    # Woodruff's method: find how unsure the share below the median is, and read that span off the quantiles.
    median = float(np.median(values))
    ranks: NDArray[np.float64] = np.sign(values - median) / 2 / len(values)
    span = _Z * np.sqrt(_variance(series._replace(values=ranks))[0])
    slope = np.ptp(np.quantile(values, np.clip([0.5 - span, 0.5 + span], 0, 1))) / (2 * span) if span else 0
    return _Estimate(median, series._replace(values=ranks * slope))


def _variance(pulls: Series) -> tuple[float, int]:
    """With the number of sequences."""
    sums = np.bincount(np.unique(pulls.sequences, return_inverse=True)[1], pulls.values)
    return float(np.square(sums).sum() * len(sums) / max(len(sums) - 1, 1)), len(sums)


def _with_margin(estimate: _Estimate) -> Figure:
    value, (variance, count) = estimate.value, _variance(estimate.pulls)
    if count == 1:
        return Figure(value=value, low=None, high=None, sequences=1)
    margin = stdtrit(count - 1, _UPPER) * np.sqrt(variance)
    return Figure(value=value, low=value - margin, high=value + margin, sequences=count)
