"""The things that get scored. Each turns a reel into videos [N, T + 1, H, W, 3]."""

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
from ..models.bundle import Bundle
from ..models.codecs.interface import VideoCodec
from ..models.engine import StreamingEngine
from ..models.identity import players_of
from ..models.streaming import Streamer
from .reel import Reel
from .results import STUDENT


class Subject(NamedTuple):
    version: str
    """Subjects of one version draw the same, so they share cached scores."""
    draw: Callable[[Reel], Frames]


FLOOR = Subject("floor", lambda reel: np.broadcast_to(reel.truth[:, :1], reel.truth.shape))
REAL = Subject("real", lambda reel: reel.truth)
SWAPPED = Subject("swapped", lambda reel: reel.swapped)


class _Rollout:
    """Carries a batch of matches from one stretch into the next."""

    def __init__(self, bundle: Bundle) -> None:
        self._engine = StreamingEngine(bundle)

    def __call__(self, reel: Reel) -> Frames:
        if reel.row == 0:
            self._match, self._last = self._engine.start_batch(reel.starts, reel.seeds), reel.truth[:, :1]
        chunks = np.split(reel.keys, reel.keys.shape[1] // CHUNK_FRAMES, axis=1)
        videos = np.concatenate([self._last, *map(self._match.step, chunks)], axis=1)
        self._last = videos[:, -1:].copy()
        return videos


def weights_hash(*networks: nn.Module) -> str:
    digest = hashlib.sha256()
    for network in networks:
        for tensor in network.state_dict().values():
            digest.update(tensor.cpu().flatten().contiguous().view(torch.uint8).numpy().data)
    return digest.hexdigest()[:12]


def engine_subject(bundle: Bundle) -> Subject:
    codec, transformer, sampler = bundle.streamer.codec, bundle.streamer.transformer, bundle.streamer.sampler
    identities = {name: weights_hash(nn.ParameterList([tokens])) for name, tokens in bundle.identities.items()}
    return Subject(
        short_hash(weights_hash(codec, transformer), transformer.config, sampler, identities), _Rollout(bundle)
    )


def subjects(student: Bundle, teacher: Streamer | None) -> dict[str, Subject]:
    """The rows `codec` and `real` are ceilings, and `swapped` is what a judge must fail."""
    sampler, codec = student.streamer.sampler, student.streamer.codec
    teachers = (
        {}
        if teacher is None
        else {"teacher": teacher, f"teacher_{len(sampler.levels)}_steps": replace(teacher, sampler=sampler)}
    )
    return {
        "floor": FLOOR,
        **{name: engine_subject(replace(student, streamer=own)) for name, own in teachers.items()},
        STUDENT: engine_subject(student),
        "codec": Subject(weights_hash(codec), partial(_round_trip, codec, student.identities)),
        "real": REAL,
        "swapped": SWAPPED,
    }


@torch.inference_mode()
def _round_trip(codec: VideoCodec, identities: dict[str, torch.Tensor], reel: Reel) -> Frames:
    videos = []
    for index, video in enumerate(reel.truth):
        players = players_of(reel.names(index), identities)[None].to(codec.device)
        videos.append(codec.decode(codec.encode(torch.from_numpy(video[None]).to(codec.device), players), players))
    return torch.cat(videos).cpu().numpy()
