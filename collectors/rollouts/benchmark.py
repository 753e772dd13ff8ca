"""Times playback with storage against the bare emulator loop, and watches its memory."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from ...episodes.episode import Step, write_episode
from ...episodes.keys import Keys
from ..bots.moves import EVERY_MOVE, random_match
from ..config import GameConfig, PlaybackConfig
from ..game_file import ARENA, game_file, is_desktop, load_on_backend, read_spec
from ..libretro.console import Console
from .collection import Job, play_all

_LONG_EPISODE = 40


def benchmark(config: GameConfig, playback: PlaybackConfig, seconds: int) -> dict[str, float]:
    """Rates are rows a second. Playback's include starting its processes, warm-ups and spot checks."""
    random, rows = np.random.default_rng(0), playback.episode_frames["full"]
    trace = random_match(rows, EVERY_MOVE, random)
    job = Job("", (), rows, "full", "train", trace, playback.steering)
    with _stepper(config) as step, TemporaryDirectory() as folder:
        rate = _rate(step, trace, seconds if is_desktop(config) else 1)
        if is_desktop(config):
            return {"emulator_frames_per_second": rate * read_spec(config.name).frame_skip}
        count = max(round(seconds * rate / rows), 2)
        jobs = [replace(job, label=str(index), seed=(index,)) for index in range(2 * count)]
        # The bare loop takes turns with the episodes, since a shared machine's speed drifts.
        stored, bare_seconds, began = 0, 0.0, time.perf_counter()
        for episode in play_all(config, Path(folder) / "one", jobs[:count], 1):
            stored += episode.header.frames - 1
            bare_seconds += rows / _rate(step, trace, rows / rate)
        one, bare = stored / (time.perf_counter() - began - count * rows / rate), count * rows / bare_seconds
        began = time.perf_counter()
        stored = sum(episode.header.frames - 1 for episode in play_all(config, Path(folder) / "two", jobs, 2))
        two = stored / (time.perf_counter() - began)
    rates = {"bare_loop": bare, "one_process": one, "two_processes": two}
    ratios = {"one_against_bare": one / bare, "two_against_one": two / one}
    return rates | ratios | {"memory_growth_mb": _memory_growth(config, trace)}


@contextmanager
def _stepper(config: GameConfig) -> Iterator[Callable[[Keys], object]]:
    """An emulator in process is run with nothing around it: pads in, a picture out."""
    if config.name == ARENA or is_desktop(config):
        with load_on_backend(config) as game:
            game.reset()
            yield game.step
        return
    console = Console(read_spec(config.name), game_file(config.name).parent)

    def step(row: Keys) -> object:
        console.run_row(console.pads(row))
        return console.core.frame()

    with closing(console.core):
        yield step


def _rate(step: Callable[[Keys], object], trace: Keys, seconds: float) -> float:
    began, rows = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - began) < seconds:
        step(trace[rows % len(trace)])
        rows += 1
    return rows / elapsed


def _memory_growth(config: GameConfig, trace: Keys) -> float:
    """Over one episode that is many times the usual length, from a quarter of the way in."""
    memory, process = [], psutil.Process()
    with load_on_backend(config) as game, TemporaryDirectory() as folder:

        def steps() -> Iterator[Step]:
            for _ in range(_LONG_EPISODE):
                yield from ((row, game.step(row), game.telemetry) for row in trace)
                memory.append(process.memory_info().rss)

        write_episode(Path(folder) / "long", game.info, game.reset(), game.telemetry, steps(), sources=("bot",) * 2)
    return float(memory[-1] - memory[_LONG_EPISODE // 4]) / 2**20
