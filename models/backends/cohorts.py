"""A PyTorch batch whose matches began at different times.

A cache holds 1, then 3 and then always 4 latents. Matches whose caches are equally full form a cohort, which is
computed together, so a match that is reset rejoins the others after two chunks and attention needs no mask.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from ..rolling_cache import RollingCache
from ..streaming import StreamState


class Cohort(NamedTuple):
    slots: tuple[int, ...]
    """Where its matches lie in the batch."""
    state: StreamState

    def some(self, slots: Sequence[int]) -> StreamState:
        """The state of those of its `slots`, which may repeat."""
        rows, state = [self.slots.index(slot) for slot in slots], self.state
        seeds, chunks = ([values[row] for row in rows] for values in (state.seeds, state.chunks))
        return _rebuilt([state], lambda tensor: tensor[rows], seeds, chunks)


class Cohorts(tuple[Cohort, ...]):
    @classmethod
    def merged(cls, cohorts: Iterable[Cohort]) -> "Cohorts":
        def fill(cohort: Cohort) -> int:
            return cohort.state.cache.latents

        return cls(_joined(list(alike)) for _, alike in groupby(sorted(cohorts, key=fill), fill))

    def without(self, slot: int) -> list[Cohort]:
        kept = ((cohort, tuple(other for other in cohort.slots if other != slot)) for cohort in self)
        return [
            cohort if slots == cohort.slots else Cohort(slots, cohort.some(slots)) for cohort, slots in kept if slots
        ]


def _joined(cohorts: Sequence[Cohort]) -> Cohort:
    if len(cohorts) == 1:
        return cohorts[0]
    states = [cohort.state for cohort in cohorts]
    seeds, chunks = [seed for state in states for seed in state.seeds], [n for state in states for n in state.chunks]
    slots = tuple(slot for cohort in cohorts for slot in cohort.slots)
    return Cohort(slots, _rebuilt(states, lambda *tensors: torch.cat(tensors), seeds, chunks))


@torch.inference_mode()
def _rebuilt(
    states: Sequence[StreamState], combine: Callable[..., Tensor], seeds: Sequence[int], chunks: Sequence[int]
) -> StreamState:
    """`combine` is given each tensor that has a row for each match. The prompt is shared, so it is not one of them."""
    parts = (
        ([block.identities for block in state.conditioning], state.cache.chunks, state.recent_keys, state.history)
        for state in states
    )
    identities, cache, recent_keys, history = tree_map(combine, *parts)
    blocks = zip(states[0].conditioning, identities, strict=True)
    return replace(
        states[0],
        seeds=tuple(seeds),
        chunks=tuple(chunks),
        conditioning=tuple(block._replace(identities=theirs) for block, theirs in blocks),
        cache=RollingCache(cache),
        recent_keys=recent_keys,
        history=history,
    )
