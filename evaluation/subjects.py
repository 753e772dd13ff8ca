"""The things that get scored. Each turns a segment into videos [N, T + 1, H, W, 3]."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from ..episodes.frames import Frames
from ..episodes.keys import CHUNK_FRAMES
from ..episodes.stored import short_hash
from ..models.backends.pytorch import TorchBackend
from ..models.bundle import IDENTITIES, Bundle
from ..models.codecs.interface import VideoCodec
from ..models.engine import StreamingEngine
from ..models.identity import players_of
from ..models.packing import load_streamer
from ..models.streaming import Streamer
from ..models.weights import best_device
from .results import STUDENT
from .suites.suite import Segment


class Subject(NamedTuple):
    version: str
    """Subjects of one version draw the same, so they share cached scores."""
    draw: Callable[[Segment], Frames]


FLOOR = Subject("floor", lambda segment: np.broadcast_to(segment.truth[:, :1], segment.truth.shape))
REAL = Subject("real", lambda segment: segment.truth)
SWAPPED = Subject("swapped", lambda segment: segment.swapped)


class _Rollout:
    """Carries a batch of matches from one segment into the next."""

    def __init__(self, engine: StreamingEngine) -> None:
        self._engine = engine

    def __call__(self, segment: Segment) -> Frames:
        if segment.row == 0:
            self._match, self._last = self._engine.start_batch(segment.starts, segment.seeds), segment.truth[:, :1]
        chunks = np.split(segment.keys, segment.keys.shape[1] // CHUNK_FRAMES, axis=1)
        videos = np.concatenate([self._last, *map(self._match.step, chunks)], axis=1)
        self._last = videos[:, -1:].copy()
        return videos


def weights_hash(*networks: nn.Module) -> str:
    digest = hashlib.sha256()
    for network in networks:
        for tensor in network.state_dict().values():
            digest.update(tensor.cpu().flatten().contiguous().view(torch.uint8).numpy().data)
    return digest.hexdigest()[:12]


def engine_subject(engine: StreamingEngine) -> Subject:
    header = engine.bundle.header
    version = short_hash(header.hashes, header.transformer, header.sampler, engine.backend)
    return Subject(version, _Rollout(engine))


def streamer_subject(bundle: Bundle, streamer: Streamer) -> Subject:
    weights, identities = weights_hash(streamer.codec, streamer.transformer), bundle.header.hashes[IDENTITIES]
    version = short_hash(weights, streamer.transformer.config, streamer.sampler, identities)
    return Subject(version, _Rollout(StreamingEngine(bundle, TorchBackend(streamer))))


def subjects(student: StreamingEngine, teacher: Streamer | None) -> dict[str, Subject]:
    """The rows `codec` and `real` are ceilings, and `swapped` is what a judge must fail."""
    bundle, sampler = student.bundle, student.bundle.header.sampler
    codec = load_streamer(bundle, best_device()).codec
    identities = {name: torch.from_numpy(tokens) for name, tokens in bundle.identities.items()}
    teachers = (
        {}
        if teacher is None
        else {"teacher": teacher, f"teacher_{len(sampler.levels)}_steps": replace(teacher, sampler=sampler)}
    )
    return {
        "floor": FLOOR,
        **{name: streamer_subject(bundle, streamer) for name, streamer in teachers.items()},
        STUDENT: engine_subject(student),
        "codec": Subject(weights_hash(codec), partial(_round_trip, codec, identities)),
        "real": REAL,
        "swapped": SWAPPED,
    }


@torch.inference_mode()
def _round_trip(codec: VideoCodec, identities: dict[str, torch.Tensor], segment: Segment) -> Frames:
    videos = []
    for index, video in enumerate(segment.truth):
        players = players_of(segment.names(index), identities)[None].to(codec.device)
        videos.append(codec.decode(codec.encode(torch.from_numpy(video[None]).to(codec.device), players), players))
    return torch.cat(videos).cpu().numpy()
