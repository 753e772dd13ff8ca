"""The things that get scored. Each turns a shard of the suite into videos [N, T + 1, H, W, 3]."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from ..episodes.frames import Frames
from ..episodes.keys import CHUNK_FRAMES
from ..models.bundle import Bundle
from ..models.codec import Codec
from ..models.engine import StreamingEngine
from ..models.streaming import Streamer
from ..models.transformer import Transformer
from .suite import Shard

Subject = Callable[[Shard], Frames]


def subjects(student: Bundle, teacher: Transformer, codec: Codec, teacher_steps: int) -> dict[str, Subject]:
    """`codec` has the unpruned decoder. The rows `codec` and `real` are ceilings: what a perfect model would get."""
    sampler = student.streamer.sampler
    streamers = {
        "teacher": Streamer(codec, teacher, sampler.many_steps(teacher_steps)),
        f"teacher_{len(sampler.levels)}_steps": Streamer(codec, teacher, sampler),
        "student": student.streamer,
    }
    engines = {
        name: partial(generate, StreamingEngine(replace(student, streamer=own))) for name, own in streamers.items()
    }
    return {
        "floor": floor,
        **engines,
        "codec": partial(round_trip, student.streamer.codec),
        "real": lambda shard: shard.truth,
    }


def floor(shard: Shard) -> Frames:
    return np.broadcast_to(shard.truth[:, :1], shard.truth.shape)


def generate(engine: StreamingEngine, shard: Shard) -> Frames:
    match = engine.start_batch(shard.starts, shard.seeds)
    chunks = np.split(shard.keys, shard.keys.shape[1] // CHUNK_FRAMES, axis=1)
    return np.concatenate([shard.truth[:, :1], *(match.step(keys) for keys in chunks)], axis=1)


@torch.inference_mode()
def round_trip(codec: Codec, shard: Shard) -> Frames:
    return codec.decode(codec.encode(torch.from_numpy(shard.truth).to(codec.mean_frame.device))).cpu().numpy()
