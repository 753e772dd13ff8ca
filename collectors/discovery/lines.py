"""Fits a screen coordinate as a line in one variable, or in one less a camera, in spite of stray sightings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product

import numpy as np
from numpy.typing import NDArray

from ..libretro.ram import RamLayout
from .findings import Fields
from .survey import Track
from .variables import Bytes, Variable, read_all

Numbers = NDArray[np.floating]
_SCALES = [sign * scale for scale in (1, 2, 3, 4, 8, *(0.5**bits for bits in range(1, 13))) for sign in (1, -1)]
"""Games count in pixels, in a few of them, or in fixed point."""
_SHORTLIST, _PAIRS, _BYTE = 96, 4, 256
_VARIABLE_COST, _COPY_COST, _CAMERA_COST, _ODDITY_COST = 0.04, 0.06, 0.2, 0.005
"""By what share of the sightings a rule must fit better, to be worth what it assumes."""


@dataclass(frozen=True)
class Line:
    """A sprite's centre along one axis. With no variable, it stays at `offset`."""

    offset: float
    variable: Variable | None = None
    scale: float = 1
    camera: Variable | None = None
    camera_scale: float = -1
    wraps: bool = False
    """The low bytes of a position and of a camera are enough on a screen that is no wider than a byte counts."""

    def predict(self, memory: Bytes) -> Numbers:
        terms = ((self.variable, self.scale), (self.camera, self.camera_scale))
        centre = sum((one.read(memory) * scale for one, scale in terms if one), np.full(len(memory), self.offset))
        return centre % _BYTE if self.wraps else centre

    def fields(self, layout: RamLayout, shift: float) -> Fields | int:
        """For the edge that lies `shift` from the centre."""
        if self.variable is None:
            return round(self.offset + shift)
        fields = self.variable.fields(layout)
        if self.camera is not None:
            ratio = -self.camera_scale / self.scale
            fields["minus"] = self.camera.fields(layout) | ({"scale": ratio} if ratio != 1 else {})
        if self.wraps:
            fields["minus"]["offset"] = -round(self.offset)
            return fields | {"wrap": _BYTE, "offset": round(shift)}
        return fields | ({"scale": self.scale} if self.scale != 1 else {}) | {"offset": round(self.offset + shift)}


@dataclass(frozen=True)
class Axis:
    """One player's sightings along one axis."""

    track: Track
    index: int
    variables: Sequence[Variable]
    pushed: Sequence[Variable]
    """Those that this player's pad drives along the axis."""

    @property
    def target(self) -> Numbers:
        return self.track.centres[:, self.index]

    @property
    def tolerance(self) -> float:
        return max(0.4 * float(np.median(self.track.boxes[:, self.index + 2] - self.track.boxes[:, self.index])), 8)

    def merit(self, line: Line, is_copy: Callable[[Variable], bool]) -> float:
        """A copy may be made only in the situations that the tour met, so the variable that it copies is preferred."""
        cost = 0.0
        if (variable := line.variable) is not None:
            oddities = (abs(line.scale) != 1) + variable.signed + (variable.size > 2) + 2 * line.wraps
            cost = _VARIABLE_COST + _COPY_COST * is_copy(variable) + _ODDITY_COST * (oddities + 2 * bool(line.camera))
        return float(_closeness(line.predict(self.track.memory) - self.target, self.tolerance)) - cost


def best_lines(axes: Sequence[Axis], is_copy: Callable[[Variable], bool], screen: int) -> list[Line]:
    """A line for each player. If there is a camera, they share it. `screen` is the picture's length on this axis."""
    plain = []
    for axis in axes:
        fits = _fits(read_all(axis.variables, axis.track.memory), axis.target, axis.tolerance, _SHORTLIST)
        lines = [Line(float(np.median(axis.target))), *(Line(at, axis.variables[one], by) for one, by, at in fits)]
        # Telling a copy takes an experiment, so it is asked only of those that could win.
        merits = np.array([axis.merit(line, lambda _: False) for line in lines])
        close = [lines[at] for at in np.argsort(-merits, kind="stable") if merits[at] > merits.max() - _COPY_COST]
        plain.append(next((one for one in close if not (one.variable and is_copy(one.variable))), close[0]))
    relative = [*_with_camera(axes, is_copy), *(_with_low_bytes(axes) if screen <= _BYTE else ())]
    options = [plain, *(pair for pair in relative if all(map(_needs_camera, pair, axes)))]
    return max(options, key=lambda pair: sum(axis.merit(one, is_copy) for axis, one in zip(axes, pair, strict=True)))


def _closeness(errors: Numbers, tolerance: float) -> Numbers:
    """Over the first axis, from 1 for no errors to 0 where all are beyond the tolerance."""
    return np.asarray(np.maximum(1 - np.square(errors / np.float32(tolerance)), 0).mean(axis=0))


def _fits(values: Numbers, target: Numbers, tolerance: float, count: int) -> list[tuple[int, float, float]]:
    """The column, scale and offset with which `values` [samples, columns] best give `target`."""
    fits = []
    spans, is_long = np.ptp(values, axis=0), np.abs(values).max(axis=0) >= _BYTE**2
    for scale in _SCALES:
        # A variable that hardly moves the box, or would throw it far off any screen, is not worth fitting.
        is_worth = (abs(scale) * spans > tolerance) & (abs(scale) * spans < 4096)
        # Nor is a word of which only the high byte would count, since the low one may be anything.
        columns = np.flatnonzero(is_worth & (is_long | (abs(scale) > 1 / _BYTE)))
        errors = target[:, None].astype(np.float32) - values[:, columns] * np.float32(scale)
        offsets = np.median(errors, axis=0)
        scores = _closeness(errors - offsets, tolerance) - _ODDITY_COST * (abs(scale) != 1)
        best = np.argsort(-scores, kind="stable")[:count]
        fits += [(-scores[at], int(columns[at]), scale, float(offsets[at])) for at in best]
    return [fit[1:] for fit in sorted(fits, key=lambda fit: fit[:2])[:count]]


def _with_camera(axes: Sequence[Axis], is_copy: Callable[[Variable], bool]) -> list[list[Line]]:
    """The gap between the players owes nothing to the camera, so it gives their positions. What is left gives that."""
    first, second = axes
    _, *both = np.intersect1d(first.track.states, second.track.states, return_indices=True)
    if not (len(both[0]) and first.pushed and second.pushed):
        return []
    one, other = (read_all(axis.pushed, axis.track.memory[at]) for axis, at in zip(axes, both, strict=True))
    gaps = (one[:, :, None] - other[:, None]).reshape(len(one), -1)
    pairs, options = list(product(first.pushed, second.pushed)), []
    views = np.vstack([read_all(first.variables, axis.track.memory) for axis in axes])
    fits = _fits(gaps, first.target[both[0]] - second.target[both[1]], first.tolerance, _SHORTLIST)
    originals = (fit for fit in fits if not any(map(is_copy, pairs[fit[0]])))
    for pair, scale, _ in dict.fromkeys([*fits[:_PAIRS], *islice(originals, _PAIRS)]):
        lines = [Line(0, variable, scale) for variable in pairs[pair]]
        rest = [axis.target - line.predict(axis.track.memory) for axis, line in zip(axes, lines, strict=True)]
        for view, by, _ in _fits(views, np.concatenate(rest), first.tolerance, 2):
            relative = (replace(line, camera=first.variables[view], camera_scale=by) for line in lines)
            options.append(list(map(_centred, relative, axes)))
    return options


def _with_low_bytes(axes: Sequence[Axis]) -> list[list[Line]]:
    """For 8-bit games, which keep a number's bytes apart. As angles, all the pairs are tried in one product."""
    cameras = [one for one in axes[0].variables if one.size == 1 and not one.signed]
    positions = [[one for one in axis.pushed if one in cameras] for axis in axes]
    if not all(positions):
        return []
    turn, agreements = 2j * np.pi / _BYTE, []
    for axis, own in zip(axes, positions, strict=True):
        rest = np.exp(turn * (axis.target[:, None] - read_all(own, axis.track.memory)))
        agreements.append(rest.T @ np.exp(turn * read_all(cameras, axis.track.memory)))
    shared = sum(np.abs(agreement).max(axis=0) for agreement in agreements)

    def line(agreement: NDArray[np.complex128], own: list[Variable], view: int) -> Line:
        best = int(np.abs(agreement[:, view]).argmax())
        return Line(float(np.angle(agreement[best, view]) / turn.imag), own[best], camera=cameras[view], wraps=True)

    views = np.argsort(-shared)[:_PAIRS]
    return [[line(*player, view) for player in zip(agreements, positions, strict=True)] for view in views]


def _needs_camera(line: Line, axis: Axis) -> bool:
    """Among thousands of variables, one always helps a little by chance."""
    alone = _centred(replace(line, camera=None, wraps=False), axis)
    return axis.merit(line, lambda _: False) > axis.merit(alone, lambda _: False) + _CAMERA_COST


def _centred(line: Line, axis: Axis) -> Line:
    return replace(line, offset=float(np.median(axis.target - replace(line, offset=0).predict(axis.track.memory))))
