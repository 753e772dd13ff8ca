"""Times playback with storage against the bare emulator loop, and watches its memory."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from ..episodes.episode import Step, write_episode
from ..episodes.keys import PLAYERS, Keys
from .collection import Job, play_all
from .config import GameConfig, PlaybackConfig
from .game_file import ARENA, game_file, is_desktop, load_on_backend, read_spec
from .libretro.console import Console
from .moves import EVERY_MOVE, random_trace

_LONG_EPISODE = 40


def benchmark(config: GameConfig, playback: PlaybackConfig, seconds: int) -> dict[str, float]:
    """Rates are rows a second. Playback's include starting its processes, warm-ups and spot checks."""
    random, rows = np.random.default_rng(0), playback.episode_frames["full"]
    trace = np.stack([random_trace(rows, EVERY_MOVE, random) for _ in range(PLAYERS)], axis=1)
    bare = _bare_rate(config, trace, seconds)
    if is_desktop(config):
        return {"emulator_frames_per_second": bare * read_spec(config.name).frame_skip}
    job, figures = Job("", (), rows, "full", "train", trace, playback.steering), {"bare_loop": bare}
    for name, workers in (("one_process", 1), ("two_processes", 2)):
        count = workers * max(round(seconds * bare / rows), 2)
        jobs = [replace(job, label=str(index), seed=(index,)) for index in range(count)]
        with TemporaryDirectory() as folder:
            began = time.perf_counter()
            stored = sum(episode.header.frames - 1 for episode in play_all(config, Path(folder), jobs, workers))
            figures[name] = stored / (time.perf_counter() - began)
    figures["one_against_bare"] = figures["one_process"] / bare
    figures["two_against_one"] = figures["two_processes"] / figures["one_process"]
    return figures | {"memory_growth_mb": _memory_growth(config, trace)}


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
        pads = console.pads(row)
        for _ in range(console.spec.frame_skip):
            console.core.run(pads)
        return console.core.frame()

    with closing(console.core):
        yield step


def _bare_rate(config: GameConfig, trace: Keys, seconds: int) -> float:
    with _stepper(config) as step:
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
