"""The background recorder (paper, 3.1): a window and the 16 keys, at the game's rate, while it has the focus."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import takewhile
from pathlib import Path
from queue import Empty, Queue
from threading import Event

import numpy as np

from ...episodes.dataset import BATCHES, seal_batch
from ...episodes.episode import Episode
from ...episodes.frames import resize
from ...episodes.keys import FPS, ROW
from ...episodes.stored import remove
from ..rollouts.recording import next_split, round_name
from ..video.footage import Footage, Shot, in_episodes
from .keyboard import Keyboard
from .window import Camera, Window

_POLL_SECONDS, _WAITING_SHOTS = 0.004, 4 * FPS
_REFRESH_SECONDS = 1 / 50
"""On Windows a grab waits for the monitor's next refresh, which on the slowest takes this long."""


def watch(window: Window, codes: Sequence[int | None], stop: Event, rate: int = FPS) -> Iterator[Shot | None]:
    """A shot each tick, or None while the window lacks the focus. A key counts if it was down since the last shot.

    Time is by `perf_counter`, since on Windows `monotonic` moves in steps of half a frame before Python 3.13.
    """
    bound = [code is not None for code in codes]
    with closing(Camera(window)) as camera:
        row, due = np.zeros(ROW, dtype=bool), time.perf_counter()
        while not stop.is_set():
            if window.has_focus():
                row.reshape(-1)[bound] |= window.held([code for code in codes if code is not None])
            elif window.bounds() is not None:
                row, due = np.zeros(ROW, dtype=bool), time.perf_counter() + 1 / rate
                yield None
                time.sleep(1 / rate)
                continue
            if (wait := due - (began := time.perf_counter())) > 0:
                time.sleep(min(wait, _POLL_SECONDS))
                continue
            picture = camera.grab(bool(row.any()))
            ended = time.perf_counter()
            if late := max(began, ended - _REFRESH_SECONDS) - due > 0.5 / rate:
                # The interval after a late picture is sound, since the clock starts again from it.
                due = ended
            yield row, picture, late
            row, due = np.zeros(ROW, dtype=bool), due + 1 / rate


def record_window(
    root: Path, footage: Footage, window: Window, keyboard: Keyboard, stop: Event, saved: Callable[[Episode], None]
) -> None:
    """Until `stop` is set. Writing has its own thread, so that it makes no picture late."""
    waiting: Queue[Shot | None] = Queue()
    done = Event()

    def stretch() -> Iterator[Shot]:
        while not (done.is_set() and waiting.empty()):
            with suppress(Empty):
                if (shot := waiting.get(timeout=0.1)) is None:
                    return
                yield shot

    def write() -> None:
        while not (done.is_set() and waiting.empty()):
            for shots in in_episodes(stretch()):
                batch = root / BATCHES / round_name()
                episode = footage.write(batch / batch.name, shots, next_split(root))
                if any(episode.header.counts.held):
                    seal_batch(batch, "recorded")
                    saved(episode)
                else:
                    remove(batch)

    with ThreadPoolExecutor(1) as writer:
        writing = writer.submit(write)
        try:
            shots = watch(window, keyboard.codes(), stop, footage.info.rate)
            for shot in takewhile(lambda _: not writing.done(), shots):
                waiting.put(shot and (shot[0], resize(shot[1], footage.size), shot[2]))
                # A disk that cannot keep up makes the next picture late, which marks a gap.
                while waiting.qsize() > _WAITING_SHOTS and not writing.done():
                    time.sleep(_POLL_SECONDS)
        finally:
            done.set()
        writing.result()
