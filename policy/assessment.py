"""How the policy compares with a Markov chain on held-out play, and its samples with the recordings."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator

import numpy as np
import torch
from torch.nn import functional as F

from .corpus import CHORDS, Chords, holds, to_chords, windows
from .model import Policy

_PATTERN_CHORDS = 4
_MARKOV_PRIOR = 0.01
_SAMPLE_ROWS = 600


def assess(policy: Policy, train: list[Chords], held_out: list[Chords], seed: int) -> dict[str, float]:
    """Likelihoods are nats a frame. Distances are total variation, from 0 to 1, on as many frames as `train` has."""
    count = -(-sum(len(sequence) for sequence in train) // _SAMPLE_ROWS)
    samples = list(to_chords(policy.sampler().sample(count, _SAMPLE_ROWS, seed)))
    recorded, sampled = set(_patterns(train)), set(_patterns(samples))
    measures = {
        "hold_length_distance": _distance(_hold_lengths(train), _hold_lengths(samples)),
        "chord_distance": _distance(np.concatenate(train).tolist(), np.concatenate(samples).tolist()),
        "recorded_patterns": len(recorded),
        "sampled_patterns": len(sampled),
        "new_patterns": len(sampled - recorded),
    }
    if held_out:
        measures |= {"nll": _policy_nll(policy, held_out), "markov_nll": _markov_nll(train, held_out)}
    return measures


@torch.inference_mode()
def _policy_nll(policy: Policy, held_out: list[Chords]) -> float:
    examples = torch.from_numpy(windows(held_out, policy.config.window))
    losses = [
        F.cross_entropy(policy(part[:, :-1].long()), part[:, -1], reduction="sum")
        for part in torch.split(examples, 4096)
    ]
    return float(sum(losses)) / len(examples)


def _markov_nll(train: list[Chords], held_out: list[Chords]) -> float:
    """A first-order chain, smoothed only over the chords that occur so that it is a fair rival."""
    seen, unseen = windows(train, 1), windows(held_out, 1)
    counts = np.zeros((CHORDS, CHORDS))
    counts[:, np.union1d(seen, unseen)] = _MARKOV_PRIOR
    np.add.at(counts, tuple(seen.T), 1)
    return float(-np.log((counts / counts.sum(axis=1, keepdims=True))[tuple(unseen.T)]).mean())


def _hold_lengths(sequences: list[Chords]) -> list[int]:
    return [length for sequence in sequences for _, length in holds(sequence)[:-1]]


def _patterns(sequences: list[Chords]) -> Iterator[tuple[int, ...]]:
    """Runs of successive different chords, whatever their timing."""
    for sequence in sequences:
        chords = [chord for chord, _ in holds(sequence)]
        yield from zip(*(chords[offset:] for offset in range(_PATTERN_CHORDS)), strict=False)


def _distance(one: Iterable[Hashable], other: Iterable[Hashable]) -> float:
    first, second = Counter(one), Counter(other)
    return 1 - sum(min(count / first.total(), second[value] / max(second.total(), 1)) for value, count in first.items())
