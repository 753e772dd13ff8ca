"""Someone else's model as a subject. It has an engine's two calls: `start(start, seed)`, and a match's `step(keys)`."""

import secrets
from collections.abc import Callable, Iterator
from copy import deepcopy
from itertools import pairwise
from typing import Any

import numpy as np
import torch

from ...episodes.errors import WanToFightError
from ...episodes.frames import Frames
from ...episodes.keys import CHUNK_FRAMES, Keys
from ...models.engine import StreamingEngine
from ..suites.matches import PROBE_KEYS, REST_KEYS
from ..suites.suite import Segment
from .subject import Subject

_Saved = Callable[[], Any]
"""Gives the match as it was."""


def model_subject(model: Any) -> Subject:
    if not callable(getattr(model, "start", None)):
        raise WanToFightError(
            f"A {type(model).__name__} is no model: it needs `start(start, seed)`, which gives a match with "
            "`step(keys)`. docs/models.md has an example."
        )
    if getattr(type(model), "start", None) is StreamingEngine.start:
        model = model.unchecked()
    # Nothing tells whether its weights have changed, so no score of it is ever used again.
    return Subject(secrets.token_hex(6), _Rollout(model))


class _Rollout:
    """One match at a time. Those that wait are saved, so a model may keep its match's state anywhere."""

    def __init__(self, model: Any) -> None:
        self._model, self._sessions = model, dict[int, tuple[_Saved, Frames]]()

    @torch.no_grad()
    def __call__(self, segment: Segment) -> Frames:
        return np.stack([np.concatenate(list(self._video(segment, index))) for index in range(len(segment.seeds))])

    def _video(self, segment: Segment, index: int) -> Iterator[Frames]:
        seed, keys = segment.seeds[index], segment.keys[index]
        if segment.row:
            saved, first = self._sessions[seed]
            match = saved()
        else:
            match, first = self._model.start(deepcopy(segment.starts[index]), seed), segment.truth[index, :1]
        yield first
        if segment.probes is None:
            yield (frames := np.concatenate(list(_play(match, keys, first))))
            if segment.kind in ("drift", "long"):
                self._sessions[seed] = _save(match), frames[-1:].copy()
            return
        for played, row in pairwise([0, *segment.probes[index]]):
            for _ in _play(match, keys[played:row], first):
                pass
            playing = _save(match)
            list(_play(match, REST_KEYS, first))
            rested = _save(match)
            yield from (next(_play(rested(), fork, first))[-1:] for fork in PROBE_KEYS)
            match = playing()


def _play(match: Any, keys: Keys, like: Frames) -> Iterator[Frames]:
    shape = (CHUNK_FRAMES, *like.shape[1:])
    if not callable(getattr(match, "step", None)):
        raise WanToFightError(f"The model's `start` gave a {type(match).__name__}, which has no `step(keys)`.")
    for row in range(0, len(keys), CHUNK_FRAMES):
        drawn = match.step(keys[row : row + CHUNK_FRAMES].copy())
        # A copy, since a model may draw each chunk into the same buffer.
        frames = np.array(drawn.numpy(force=True) if isinstance(drawn, torch.Tensor) else drawn)
        if frames.shape != shape or frames.dtype != np.uint8:
            raise WanToFightError(
                f"The model's `step` gave {frames.dtype} {list(frames.shape)}, and this suite needs uint8 "
                f"{list(shape)}: frames, height, width and RGB. For another size, set game.size."
            )
        yield frames


def _save(match: Any) -> _Saved:
    if hasattr(match, "snapshot") and hasattr(match, "restore"):
        snapshot = match.snapshot()
        return lambda: (match.restore(snapshot), match)[1]
    try:
        saved = deepcopy(match)
    except (TypeError, RuntimeError) as error:
        raise WanToFightError(
            f"The model's match cannot be copied: {error}. Give it `snapshot()` and `restore(snapshot)`."
        ) from None
    return lambda: deepcopy(saved)
