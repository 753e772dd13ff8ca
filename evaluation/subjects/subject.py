"""A subject turns a segment into videos [N, T + 1, H, W, 3]. Three of them are the real game's own."""

import hashlib
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from ...episodes.frames import Frames
from ..suites.suite import Segment


class Subject(NamedTuple):
    version: str
    """Subjects of one version draw the same, so they share cached scores."""
    draw: Callable[[Segment], Frames]
    skipped: Mapping[str, str] = {}
    """The kinds of sequence that it cannot draw, and why."""


FLOOR = Subject("floor", lambda segment: np.broadcast_to(segment.truth[:, :1], segment.truth.shape))
REAL = Subject("real", lambda segment: segment.truth)
SWAPPED = Subject("swapped", lambda segment: segment.swapped)


def weights_hash(*networks: nn.Module) -> str:
    digest = hashlib.sha256()
    for network in networks:
        for tensor in network.state_dict().values():
            digest.update(tensor.cpu().flatten().contiguous().view(torch.uint8).numpy().data)
    return digest.hexdigest()[:12]
