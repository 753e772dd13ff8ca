"""Fits a box to the sightings of a sprite, and finds the test that says which of two sprites a pad is on."""

import numpy as np
from numpy.typing import NDArray

from ..libretro.ram import RamLayout
from .findings import Fields
from .rig import Bytes, Variable
from .survey import Boxes, overlap

Chosen = NDArray[np.bool_]
"""[sightings]."""
_STEPS = (8, 4, 2, 1)


def fit_box(
    centres: NDArray[np.float64], which: NDArray[np.int64], sprites: Boxes
) -> tuple[list[int], list[list[float]]]:
    """The size that is right most often, and for each of two sprites its corner's place from `centres` [sightings, 2].

    `which` says which sprite a sighting is of, and `sprites` [estimates, sightings, 4] has the best estimate first.
    """

    def score(numbers: NDArray[np.float64]) -> float:
        size, corners = numbers[0], centres + numbers[1:][which] - numbers[0] / 2
        overlaps = overlap(np.hstack([corners, corners + size]), sprites)
        return float(np.mean(overlaps.clip(0.4, 0.6)) + 0.2 * overlaps[0].mean()) if size.min() > 0 else -1

    # The size, and each sprite's shift.
    numbers = np.array([np.median(sprites[0, :, 2:] - sprites[0, :, :2], axis=0).round(), (0, 0), (0, 0)])
    moves = np.vstack([np.eye(6), -np.eye(6)]).reshape(-1, 3, 2)
    for step in _STEPS:
        while score(best := max(numbers + step * moves, key=score)) > score(numbers):
            numbers = best
    return numbers[0].astype(int).tolist(), (numbers[1:] - numbers[0] / 2).tolist()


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
