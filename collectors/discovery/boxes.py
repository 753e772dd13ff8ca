"""Fits a box to the sightings of a sprite, and finds the test that says which of two sprites a pad is on."""

import numpy as np
from numpy.typing import NDArray

from ..libretro.ram import RamLayout
from .findings import Fields
from .rig import Bytes, Variable
from .survey import Boxes, overlap

Chosen = NDArray[np.bool_]
"""[sightings]."""
_SCALES, _SHIFTS = np.linspace(0.6, 1.6, 21), np.linspace(-0.5, 0.5, 21)
"""As shares of the sprite's usual size."""


def fit_box(
    centres: NDArray[np.float64], which: NDArray[np.int64], sprites: Boxes
) -> tuple[list[int], list[list[float]]]:
    """The size that is right most often, and for each of two sprites its corner's place from `centres` [sightings, 2].

    `which` says which sprite a sighting is of, and `sprites` [2, sightings, 4] has two estimates, the better first.
    """
    usual = np.median(sprites[0, :, 2:] - sprites[0, :, :2], axis=0)
    size, shifts = usual.round(), np.tile((-usual / 2).round(), (2, 1))

    def best_shift(sprite: int, axis: int, length: float) -> tuple[float, float]:
        """With its score. A sprite may have several shapes, so every shift is tried and not only the nearby ones."""
        tried = np.tile(np.concatenate([shifts[sprite], shifts[sprite] + size]), (len(_SHIFTS), 1))
        tried[:, axis] = (_SHIFTS * usual[axis] - length / 2).round()
        tried[:, axis + 2] = tried[:, axis] + length
        boxes = np.tile(centres[which == sprite], 2) + tried[:, None, None]
        overlaps = overlap(boxes, sprites[:, which == sprite])
        scores = overlaps.clip(0.47, 0.53).sum(axis=2) @ (2, 1) + 0.1 * overlaps[:, 0].sum(axis=1)
        return float(scores.max()), float(tried[scores.argmax(), axis])

    for axis in (0, 1, 0, 1):
        lengths = np.unique(np.maximum(_SCALES * usual[axis], 1).round()).tolist()
        fits = {length: np.array([best_shift(sprite, axis, length) for sprite in (0, 1)]) for length in lengths}
        size[axis] = max(fits, key=lambda length: fits[length][:, 0].sum())
        shifts[:, axis] = fits[size[axis]][:, 1]
    return size.astype(int).tolist(), shifts.tolist()


def telling_test(
    memory: Bytes, yes: Chosen, no: Chosen, variables: list[Variable], layout: RamLayout
) -> tuple[Fields, Chosen]:
    """The condition on one byte of RAM that best tells sightings `yes` from `no`, and where it holds."""
    best: tuple[int, Fields, Chosen] = -1, {}, np.zeros(len(memory), bool)
    for variable in variables:
        if variable.size > 1 or variable.signed or variable.offset < 0:
            continue
        values = memory[:, variable.offset]
        levels, bits = np.unique(values), 1 << np.arange(8)
        tests = [{"at_least": int(level)} for level in levels] + [{"at_most": int(level)} for level in levels]
        tests += [{"mask": int(bit), "equals": int(bit * on)} for on in (1, 0) for bit in bits]
        is_set = values & bits[:, None] > 0
        holds = np.vstack([values >= levels[:, None], values <= levels[:, None], is_set, ~is_set])
        right = (holds & yes).sum(axis=1) + (~holds & no).sum(axis=1)
        if right.max() > best[0]:
            best = int(right.max()), variable.fields(layout) | tests[right.argmax()], holds[right.argmax()]
    return best[1:]
