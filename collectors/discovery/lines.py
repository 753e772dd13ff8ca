"""Fits a screen coordinate as a line in one variable, or in one less a camera, in spite of many stray sightings."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..libretro.ram import RamLayout
from .findings import Fields
from .rig import Bytes, Numbers, Variable, read_all

_ROUND_SCALES = np.array([sign * scale for scale in (1, 2, 3, 4, 8, 0.5, 0.25, 1 / 8, 1 / 16) for sign in (1, -1)])
_ANCHORS, _REFINED, _BLOCK, _CAMERA_SAMPLES = 8, 24, 2048, 40
_BYTE, _LEAST_SCALE = 256, 1 / 100
IsCopy = Callable[[Variable], bool]


@dataclass(frozen=True)
class Line:
    """A sprite's centre along one axis. With no variable, it stays at `offset`."""

    variable: Variable | None
    scale: float
    offset: float
    camera: Variable | None = None

    @property
    def wraps(self) -> bool:
        """The low bytes of a position and of a camera are enough on a screen that is no wider than a byte counts."""
        return self.camera is not None and self.camera.size == 1

    def predict(self, memory: Bytes) -> NDArray[np.float64]:
        value = np.zeros(len(memory)) if self.variable is None else self.variable.read(memory).astype(float)
        centre = (value - (self.camera.read(memory) if self.camera else 0)) * self.scale + self.offset
        return centre % _BYTE if self.wraps else centre

    def fields(self, layout: RamLayout, shift: float) -> Fields | int:
        """For the edge that lies `shift` from the centre."""
        if self.variable is None:
            return round(self.offset + shift)
        fields, offset = self.variable.fields(layout), self.offset + shift
        if self.camera is not None:
            fields["minus"] = self.camera.fields(layout)
        if self.wraps:
            fields["minus"] |= {"offset": -round(self.offset)} if round(self.offset) else {}
            fields["wrap"], offset = _BYTE, shift
        return fields | ({"scale": self.scale} if self.scale != 1 else {}) | {"offset": round(offset)}


def closeness(errors: NDArray[np.floating], tolerance: float) -> NDArray[np.floating]:
    """From 1 for no error to 0 at the tolerance."""
    return np.asarray(np.maximum(1 - np.square(errors / np.float32(tolerance)), 0))


def merit(line: Line, memory: Bytes, target: NDArray[np.float64], tolerance: float) -> float:
    """The mean closeness, less a little for each thing that the line assumes, so that chance does not win."""
    assumed = 0.0
    if line.variable is not None:
        assumed = 0.04 + 0.01 * (line.variable.size - 1 + line.variable.signed + (abs(line.scale) != 1))
        assumed += 0.04 * (line.scale not in _ROUND_SCALES) + 0.1 * (line.variable.offset < 0)
    return float(closeness(line.predict(memory) - target, tolerance).mean()) - assumed


def best_line(
    variables: list[Variable],
    memory: Bytes,
    target: NDArray[np.float64],
    tolerance: float,
    is_copy: IsCopy = bool,
    copy_cost: float = 1e-6,
) -> Line:
    candidates = [(np.inf, Line(None, 1, 0))]
    for first in range(0, len(variables), _BLOCK):
        values = read_all(block := variables[first : first + _BLOCK], memory)
        for scales in (*(np.full(len(block), scale) for scale in (1, -1, 2, -2)), _median_slopes(values, target)):
            scores = _agreement(target[:, None] - values * scales, tolerance) * (np.abs(scales) > _LEAST_SCALE)
            best = np.argsort(-scores, kind="stable")[:_REFINED]
            candidates += [(scores[index], Line(block[index], float(scales[index]), 0)) for index in best]
    lines = [line for _, line in sorted(candidates, key=lambda pair: -pair[0])[: 2 * _REFINED]]
    lines = [refit for line in lines for refit in _refits(line, memory, target, tolerance)]
    merits = {line: merit(line, memory, target, tolerance) for line in lines}
    # A copy may be made only in the situations that the survey met, so the variable that it copies is preferred.
    close = [line for line in merits if merits[line] > max(merits.values()) - copy_cost]
    return max(close, key=lambda line: merits[line] - copy_cost * (not line.variable or is_copy(line.variable)))


def camera_lines(
    positions: list[Variable], cameras: list[Variable], memory: Bytes, target: NDArray[np.float64], tolerance: float
) -> dict[Variable, Line]:
    """For each of the cameras that fit best, the line with the position that suits it."""
    few = np.linspace(0, len(target) - 1, min(_CAMERA_SAMPLES, len(target))).astype(int)
    candidates = []
    for size, scale in ((2, 1), (2, -1), (1, 1)):
        block = [camera for camera in cameras if camera.size == size and (size == 2 or not camera.signed)]
        views = read_all(block, memory[few])
        for position in (one for one in positions if one.size == size and (size == 2 or not one.signed) and block):
            errors = target[few, None] - scale * (position.read(memory[few])[:, None] - views)
            scores = _agreement(errors, tolerance, size == 1, anchors=3)
            candidates += [(scores[at], Line(position, scale, 0, block[at])) for at in np.argsort(-scores)[:4]]
    lines = [line for _, line in sorted(candidates, key=lambda pair: -pair[0])[: 4 * _REFINED]]
    lines = [_centred(line, memory, target, tolerance) for line in lines]
    return {
        line.camera: line
        for line in sorted(lines, key=lambda line: merit(line, memory, target, tolerance))
        if line.camera
    }


def _agreement(errors: NDArray[np.floating], tolerance: float, wraps: bool = False, anchors: int = _ANCHORS) -> Numbers:
    """[variables]: how well `errors` [samples, variables] agree with those of one sample, at best."""
    errors, best = errors.astype(np.float32), np.zeros(errors.shape[1], np.float32)
    for anchor in np.linspace(0, len(errors) - 1, anchors + 2).astype(int)[1:-1]:
        apart = errors - errors[anchor]
        best = np.maximum(best, closeness(_wrapped(apart) if wraps else apart, 1.5 * tolerance).mean(axis=0))
    return best


def _wrapped(errors: NDArray[np.floating]) -> NDArray[np.floating]:
    return errors - _BYTE * np.round(errors / _BYTE)


def _median_slopes(values: Numbers, target: NDArray[np.float64]) -> NDArray[np.float64]:
    """Theil and Sen's, over pairs of sightings that lie far apart."""
    order = np.argsort(target, kind="stable")
    low, high = order[: len(order) // 2], order[len(order) - len(order) // 2 :]
    rise, run = (target[high] - target[low])[:, None], values[high] - values[low]
    return np.asarray(np.median(np.divide(rise, run, out=np.zeros(run.shape), where=run != 0), axis=0))


def _centred(line: Line, memory: Bytes, target: NDArray[np.float64], tolerance: float) -> Line:
    errors = target - line.predict(memory)
    apart = _wrapped(errors[:, None] - errors) if line.wraps else errors[:, None] - errors
    anchor = int(closeness(apart, tolerance).sum(axis=0).argmax())
    # A sprite that faces two ways has two centres, and the best offset lies between them.
    nudges = np.linspace(-tolerance, tolerance, 17)
    nudge = nudges[closeness(apart[:, anchor, None] - nudges, tolerance).sum(axis=0).argmax()]
    offset = float(round(line.offset + errors[anchor] + nudge))
    return replace(line, offset=float(_wrapped(np.array(offset))) if line.wraps else offset)


def _refits(line: Line, memory: Bytes, target: NDArray[np.float64], tolerance: float) -> list[Line]:
    """With the scale of least squares on the sightings that it explains, and with round ones."""
    line = _centred(line, memory, target, tolerance)
    near = np.abs(line.predict(memory) - target) < 2 * tolerance
    if line.variable is None or not np.ptp(values := line.variable.read(memory)[near].astype(float)):
        return [line]
    slope = float(f"{np.polyfit(values, target[near], 1)[0]:.3g}")
    nearest = float(_ROUND_SCALES[np.abs(_ROUND_SCALES - slope).argmin()])
    # A sprite at a wall can move only one way, which bends the slope a little.
    scales = {nearest} if abs(slope / nearest - 1) < 0.1 else {nearest, slope if abs(slope) > _LEAST_SCALE else nearest}
    scales |= {line.scale} & set(_ROUND_SCALES.tolist())
    return [_centred(replace(line, scale=scale), memory, target, tolerance) for scale in sorted(scales)]
