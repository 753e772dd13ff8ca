"""The streaming benchmark: one match, decoding included, with the process's memory before and after."""

import time

import numpy as np
import psutil

from ...collectors.bots.moves import EVERY_MOVE, random_match
from ...episodes.keys import CHUNK_FRAMES
from ...models.engine import StreamingEngine

_WARM_UP_CHUNKS = 8


def measure_speed(engine: StreamingEngine, frames: int) -> dict[str, float]:
    random, chunks = np.random.default_rng(0), -(-frames // CHUNK_FRAMES)
    rows = (_WARM_UP_CHUNKS + chunks) * CHUNK_FRAMES
    keys = np.split(random_match(rows, EVERY_MOVE, random), rows // CHUNK_FRAMES)
    match, process = engine.start(engine.starts[0]), psutil.Process()
    for chunk in keys[:_WARM_UP_CHUNKS]:
        match.step(chunk)
    memory, began = process.memory_info().rss, time.perf_counter()
    for chunk in keys[_WARM_UP_CHUNKS:]:
        match.step(chunk)
    return {
        "frames_per_second": chunks * CHUNK_FRAMES / (time.perf_counter() - began),
        "memory_growth_mb": (process.memory_info().rss - memory) / 2**20,
    }
