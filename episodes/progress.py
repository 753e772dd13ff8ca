"""Progress bars with the time left, which also read well in a log file."""

import sys
from collections.abc import Callable
from typing import NoReturn

from tqdm import tqdm

Report = Callable[[float], object]
"""Is told what share of a job is done."""


def progress(label: str, total: int, done: int = 0, unit: str = "step", shown: bool = True) -> "tqdm[NoReturn]":
    interval = 0.5 if sys.stderr.isatty() else 20
    return tqdm(
        desc=label,
        total=total,
        initial=done,
        unit=unit,
        mininterval=interval,
        maxinterval=60,
        smoothing=0.05,
        disable=not shown,
    )
