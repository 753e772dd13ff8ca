"""Fills a batch with episodes in parallel processes: bots' matches, or key traces played back (paper, 3.1)."""

import math
import multiprocessing
import os
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from threading import Thread

import numpy as np
from filelock import FileLock

from ...episodes.checks import Check, require
from ...episodes.dataset import BATCH_FILE, BATCHES, BatchKind, check_same_files, seal_batch
from ...episodes.episode import VALIDATION_ONE_IN, Episode, Step, write_episode
from ...episodes.errors import WanToFightError
from ...episodes.forbidden import KeyFilter
from ...episodes.game import Game
from ...episodes.header import CURRICULUM, Curriculum, Source, Split
from ...episodes.keys import FPS, PLAYERS, Keys, cancel_opposites
from ...episodes.progress import Report, progress
from ...episodes.stored import remove, remove_partials
from ..bots.controllers import bot, idle, lunging, steered
from ..bots.exploring import exploring
from ..bots.sight import Sight
from ..checks.replays import replays_alike
from ..checks.rounds import Rounds
from ..checks.verification import verify
from ..config import GameConfig, PlaybackConfig, RecordingConfig
from ..game_file import ARENA, game_sources, is_desktop, load_native, load_on_backend
from ..libretro.game import LibretroGame
from .fight_end import fight_only

_MOST_WORKERS = 16
_ROWS_A_WORKER = 5000
"""Starting a process takes as long as playing about this many."""
_LONG_TRIAL_ROWS = 20_000
"""The long trials of `verify` cost about this many, so a smaller batch goes without."""
_CHECK_ONE_IN, _CHECKED_ROWS = 20, 256


@dataclass(frozen=True)
class Job:
    """One episode. It ends after `rows` rows, or sooner with its round."""

    label: str
    seed: tuple[int, ...]
    rows: int
    curriculum: Curriculum
    split: Split
    trace: Keys | None = None
    """[rows, players, 8], or None for bots."""
    steering: float = 0
    exploring: float = 0
    lunging: float = 0
    state: bytes | None = None
    """Where a search found a fault, in place of one of the game's starts."""


def splits_for(minutes: float, rows: int, rate: int) -> list[Split]:
    """A split for each episode that `minutes` need. Even the smallest batch has both."""
    count = max(math.ceil(minutes * 60 * rate / rows), 2)
    return ["validation" if index % VALIDATION_ONE_IN == 1 else "train" for index in range(count)]


def bot_jobs(config: RecordingConfig, seed: int, rate: int = FPS) -> list[Job]:
    """`rate` is the game's frames a second."""
    splits = enumerate(splits_for(config.minutes, config.episode_frames, rate))
    return [Job(f"{index:05}", (seed, 0, index), config.episode_frames, "full", split) for index, split in splits]


def playback_jobs(
    config: PlaybackConfig, seed: int, sample: Callable[[int, int, int], Keys], rate: int = FPS
) -> list[Job]:
    """`sample(count, rows, seed)` gives single players' traces [count, rows, 8]."""
    jobs = []
    for stream, lesson in enumerate(CURRICULUM, start=1):
        rows = config.episode_frames[lesson]
        splits = splits_for(config.minutes[lesson], rows, rate)
        traces = sample(len(splits) * PLAYERS, rows, seed * len(CURRICULUM) + stream).reshape(
            len(splits), PLAYERS, rows, -1
        )
        for index, (split, trace) in enumerate(zip(splits, traces.swapaxes(1, 2), strict=True)):
            shares = (config.steering, config.exploring, config.lunging) if lesson == "full" else (0, 0, 0)
            jobs.append(Job(f"{lesson}-{index:05}", (seed, stream, index), rows, lesson, split, trace, *shares))
    return jobs


def verify_backend(config: GameConfig, long_trials: bool = True) -> list[Check]:
    with load_on_backend(config) as game, load_native(config) if is_desktop(config) else nullcontext() as reference:
        tried = reference or game
        return verify(game, reference, Rounds(tried) if long_trials and isinstance(tried, LibretroGame) else None)


def collect(
    folder: Path, kind: BatchKind, game: GameConfig, plan: Callable[[], list[Job]], report: Report = lambda _: None
) -> None:
    """Verify the game, play whichever of the planned jobs the batch in `folder` still lacks, then seal it."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_name(f".{folder.name}.lock")):
        if (folder / BATCH_FILE).exists():
            return
        remove_partials(folder)
        with load_native(game) as opened:
            check_same_files(folder.parents[len(BATCHES.parts)], opened.info)
        jobs = plan()
        waiting = [job for job in jobs if not _episode_folder(folder, job).exists()]
        rows = sum(job.rows for job in waiting)
        require(verify_backend(game, rows > _LONG_TRIAL_ROWS), opened.info.name)
        worth = 1 + rows // _ROWS_A_WORKER
        workers = 1 if is_desktop(game) else min(os.cpu_count() or 1, _MOST_WORKERS, worth)
        with progress(kind, len(jobs), len(jobs) - len(waiting), "episode") as bar:
            for episode in play_all(game, folder, waiting, workers):
                if change := opened.info.change_to(episode.header.game):
                    remove(episode.folder)
                    raise WanToFightError(f"The {change} changed during collection. Put the old file back.")
                bar.update()
                report(bar.n / len(jobs))
        seal_batch(folder, kind)


def play_all(game: GameConfig, batch: Path, jobs: Sequence[Job], workers: int) -> Iterator[Episode]:
    checks = [index % _CHECK_ONE_IN == 0 for index in range(len(jobs))]
    if workers == 1:
        with load_on_backend(game) as opened:
            yield from map(partial(play, opened), jobs, (_episode_folder(batch, job) for job in jobs), checks)
        return
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker)
    try:
        yield from pool.map(partial(_play_in_worker, game, batch), jobs, checks)
    except BrokenProcessPool:
        files = "" if game.name == ARENA else " and ".join(map(str, game_sources(game.name)[1:3]))
        cause = f"The core may have crashed, with {files}, or memory" if files else "Memory"
        raise WanToFightError(
            f"A process died while it played. {cause} may have run out. Finished episodes stay."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    # The parent alone takes Ctrl-C: it lets the episodes in hand finish and starts no more.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A pool's process would otherwise wait for ever on a parent that was killed."""
    if (parent := multiprocessing.parent_process()) is not None:
        parent.join()
        os._exit(1)


def _episode_folder(batch: Path, job: Job) -> Path:
    return batch / f"{batch.name}-{job.label}"


_worker_game = cache(load_native)


def _play_in_worker(game: GameConfig, batch: Path, job: Job, check: bool) -> Episode:
    return play(_worker_game(game), job, _episode_folder(batch, job), check)


def play(game: Game, job: Job, folder: Path, check: bool = False) -> Episode:
    """With `check`, the episode is kept only if it replays. It owes nothing to those that were played before."""
    game.power_cycle()
    random = np.random.default_rng(job.seed)
    start = game.reset(int(random.integers(2**62))) if job.state is None else game.reset(state=job.state)
    sight = None if game.telemetry.players else Sight(start)
    if job.trace is None:
        controllers = [bot(game, player, random, sight) for player in range(PLAYERS)]
    else:
        traces = (lunging(job.trace[:, player], game, player, job.lunging, random, sight) for player in range(PLAYERS))
        controllers = [steered(rows, game, player, job.steering, random, sight) for player, rows in enumerate(traces)]
    if job.curriculum == "single":
        controllers[random.integers(PLAYERS)] = idle()
    source: Source = "bot" if job.trace is None else "policy" if job.state is None else "search"
    usual = map(np.array, zip(*controllers, strict=False))
    rows = exploring(usual, job.rows, job.exploring, random.spawn(1)[0])
    steps, sources = fight_only(game, start.frame, _lockstep(game, rows, sight)), (source,) * PLAYERS
    if check:
        steps = _replayed(game, start.state, steps, folder.name)
    return write_episode(
        folder, game.info, start, game.telemetry, steps, sources=sources, curriculum=job.curriculum, split=job.split
    )


def _lockstep(game: Game, rows: Iterator[Keys], sight: Sight | None) -> Iterator[Step]:
    allowed = KeyFilter(game.forbidden)
    for row in rows:
        keys = allowed(cancel_opposites(row))
        frame = game.step(keys)
        if sight:
            sight.see(frame)
        telemetry = game.telemetry
        yield keys, frame, telemetry
        if telemetry.round_over:
            return


def _replayed(game: Game, state: bytes, steps: Iterator[Step], name: str) -> Iterator[Step]:
    played: list[Step] = []
    for step in steps:
        if len(played) < _CHECKED_ROWS:
            played.append(step)
        yield step
    game.reset(state=state)
    for number, (row, frame, _) in enumerate(played, start=1):
        if not replays_alike(game.step(row), frame):
            raise WanToFightError(f"Frame lock is lost: {name} replays differently at frame {number}. Run `verify`.")
