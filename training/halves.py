"""On a CPU, a batch is computed as two halves side by side.

These networks' operations are too small for PyTorch to spread well over cores, and two threads that never wait for
each other are faster. There are always two, so the weights do not depend on the number of cores.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import torch

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]


def split(batch: int) -> list[range]:
    """The samples of each part."""
    middle = batch // 2
    return [part for part in (range(middle), range(middle, batch)) if part]


@contextmanager
def side_by_side(device: torch.device) -> Iterator[Map]:
    """A `map` that runs two calls at a time, each with half of PyTorch's threads."""
    if device.type != "cpu":
        yield map
        return
    threads = torch.get_num_threads()
    torch.set_num_threads(max(threads // 2, 1))
    try:
        # Sharp attention makes denormal numbers, which slow a CPU down many times.
        with ThreadPoolExecutor(min(threads, 2), initializer=torch.set_flush_denormal, initargs=(True,)) as pool:
            yield pool.map
    finally:
        torch.set_num_threads(threads)
