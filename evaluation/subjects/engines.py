"""An engine, its teacher and its codec as subjects."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import torch

from ...episodes.frames import Frames
from ...episodes.game import Start
from ...episodes.keys import CHUNK_FRAMES, Keys
from ...episodes.stored import short_hash
from ...models.backends.pytorch import TorchBackend
from ...models.bundle import IDENTITIES, Bundle
from ...models.codecs.interface import VideoCodec
from ...models.engine import StreamingEngine
from ...models.identity import players_of
from ...models.packing import load_streamer
from ...models.streaming import Streamer
from ...models.weights import best_device
from ..stats.results import STUDENT
from ..suites.matches import PROBE_KEYS, REST_KEYS
from ..suites.suite import Segment
from .subject import Subject, weights_hash

_LAST = [-1]


class _Rollout:
    """Carries a batch of matches from one segment into the next."""

    def __init__(self, engine: StreamingEngine) -> None:
        self._engine = engine

    def __call__(self, segment: Segment) -> Frames:
        if segment.probes is not None:
            matches = zip(segment.starts, segment.seeds, segment.keys, segment.probes, strict=True)
            return np.stack([np.stack(list(self._probed(*match))) for match in matches])
        if segment.row == 0:
            self._match, self._last = self._engine.start_batch(segment.starts, segment.seeds), segment.truth[:, :1]
        videos = np.concatenate([self._last, *map(self._match.step, _chunks(segment.keys))], axis=1)
        self._last = videos[:, -1:].copy()
        return videos

    def _probed(self, start: Start, seed: int, keys: Keys, probes: Sequence[int]) -> Iterator[Frames]:
        """The engine has gone its own way by then, so it is the engine that is forked."""
        match = self._engine.start(start, seed)
        yield start.frame
        for played, row in pairwise([0, *probes]):
            for chunk in _chunks(keys[played:row]):
                match.step(chunk, _LAST)
            playing = match.snapshot()
            for chunk in _chunks(REST_KEYS):
                match.step(chunk, _LAST)
            yield from self._engine.branch(match.snapshot(), len(PROBE_KEYS)).step(PROBE_KEYS, _LAST)[:, 0]
            match.restore(playing)


def _chunks(keys: Keys) -> list[Keys]:
    """Of `keys` [..., T, players, 8]."""
    return [keys[..., row : row + CHUNK_FRAMES, :, :] for row in range(0, keys.shape[-3], CHUNK_FRAMES)]


def engine_subject(engine: StreamingEngine) -> Subject:
    header = engine.bundle.header
    version = short_hash(header.hashes, header.transformer, header.sampler, engine.backend)
    return Subject(version, _Rollout(engine))


def streamer_subject(bundle: Bundle, streamer: Streamer) -> Subject:
    weights, identities = weights_hash(streamer.codec, streamer.transformer), bundle.header.hashes[IDENTITIES]
    version = short_hash(weights, streamer.transformer.config, streamer.sampler, identities)
    return Subject(version, _Rollout(StreamingEngine(bundle, TorchBackend(streamer))))


def codec_subject(bundle: Bundle) -> Subject:
    codec = load_streamer(bundle, best_device()).codec
    identities = {name: torch.from_numpy(tokens) for name, tokens in bundle.identities.items()}
    return Subject(weights_hash(codec), partial(_round_trip, codec, identities))


def engine_subjects(student: StreamingEngine, teacher: Streamer | None, codec: Subject | None) -> dict[str, Subject]:
    bundle, sampler = student.bundle, student.bundle.header.sampler
    teachers = (
        {}
        if teacher is None
        else {"teacher": teacher, f"teacher_{len(sampler.levels)}_steps": replace(teacher, sampler=sampler)}
    )
    return {
        **{name: streamer_subject(bundle, streamer) for name, streamer in teachers.items()},
        STUDENT: engine_subject(student),
        **({"codec": codec} if codec else {}),
    }


@torch.inference_mode()
def _round_trip(codec: VideoCodec, identities: dict[str, torch.Tensor], segment: Segment) -> Frames:
    videos = []
    for index, video in enumerate(segment.truth):
        # A match's frames are from different forks, so each is a clip of its own.
        clips = torch.from_numpy(video[None] if segment.probes is None else video[:, None]).to(codec.device)
        players = torch.stack([players_of(segment.names(index), identities)] * len(clips)).to(codec.device)
        videos.append(codec.decode(codec.encode(clips, players), players).flatten(0, 1))
    return torch.stack(videos).cpu().numpy()
