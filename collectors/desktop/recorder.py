"""The background recorder (paper, 3.1): a window and the 16 keys, 30 times a second, while it has the focus."""

import sys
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
from ..footage import Footage, Shot, in_episodes
from ..recording import next_split, round_name
from .window import Camera, Window

_WASD, _ARROWS = (17, 30, 31, 32), (103, 105, 108, 106)
PRESETS = {
    "keypad": (*_WASD, 22, 23, 36, 37, *_ARROWS, 71, 72, 75, 76),
    "laptop": (*_WASD, 19, 20, 33, 34, *_ARROWS, 23, 24, 37, 38),
}
"""The page's two presets, as Linux key codes."""
_POLL_SECONDS, _WAITING_SHOTS = 0.004, 4 * FPS


def find_window(title: str) -> Window:
    if sys.platform == "win32":
        import ctypes

        from .win32 import Win32Window

        return Win32Window(ctypes.WinDLL("user32"), title)
    from .x11 import X11Window

    return X11Window.titled(title)


def watch(window: Window, codes: Sequence[int], stop: Event) -> Iterator[Shot | None]:
    """A shot each tick, or None while the window lacks the focus. A key counts if it was down since the last shot."""
    with closing(Camera(window)) as camera:
        row, due = np.zeros(ROW, dtype=bool), time.monotonic()
        while not stop.is_set():
            if window.has_focus():
                row = row | np.reshape(window.held(codes), ROW)
            elif window.bounds() is not None:
                row, due = np.zeros(ROW, dtype=bool), time.monotonic() + 1 / FPS
                yield None
                time.sleep(1 / FPS)
                continue
            if (wait := due - time.monotonic()) > 0:
                time.sleep(min(wait, _POLL_SECONDS))
                continue
            picture = camera.grab(bool(row.any()))
            if late := time.monotonic() - due > 0.5 / FPS:
                due = time.monotonic()
            # The interval after a late picture is sound, since the clock starts again from it.
            yield row, picture, late
            row, due = np.zeros(ROW, dtype=bool), due + 1 / FPS


def record_window(
    root: Path, footage: Footage, window: Window, preset: str, stop: Event, saved: Callable[[Episode], None]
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
            for shot in takewhile(lambda _: not writing.done(), watch(window, PRESETS[preset], stop)):
                waiting.put(shot and (shot[0], resize(shot[1], footage.size), shot[2]))
                # A disk that cannot keep up makes the next picture late, which marks a gap.
                while waiting.qsize() > _WAITING_SHOTS and not writing.done():
                    time.sleep(_POLL_SECONDS)
        finally:
            done.set()
        writing.result()
