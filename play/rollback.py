"""Plays the engine a frame at a time, although it draws eight at once.

With plain chunks, as in the paper, eight rows are collected and then drawn. With rollback, a chunk is drawn at once as
if the held keys stayed held, and drawn again from a snapshot whenever they change. Its last drawing has the true rows
and the same noise, so both ways end each chunk in the same state.
"""

import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from statistics import median
from typing import TYPE_CHECKING, Literal

import numpy as np

from ..episodes.frames import Frames
from ..episodes.keys import CHUNK_FRAMES, FPS, ROW, Keys
from .screens import Screen

if TYPE_CHECKING:
    from ..models.engine import Match

Chunks = Literal["auto", "rollback", "plain"]
# In frames' time for one chunk. Keys change on a minority of frames, so the clock can make up for a little over one.
_ROLLBACK_BELOW, _PLAIN_ABOVE = 1.5, 2.0
_TIMINGS = 15


class NeuralScreen(Screen):
    def __init__(self, match: "Match", chunks: Chunks, chunk_seconds: float, rate: int = FPS) -> None:
        """`chunk_seconds` is what a chunk is expected to cost, until this screen has timed its own."""
        self._match, self._auto, self.rate = match, chunks == "auto", rate
        has_headroom = chunk_seconds * rate <= _ROLLBACK_BELOW
        self.mode = "rollback" if chunks == "rollback" or (self._auto and has_headroom) else "plain"
        self._timings = deque([chunk_seconds] * _TIMINGS, _TIMINGS)
        self._rows, self._filled = np.zeros((CHUNK_FRAMES, *ROW), dtype=bool), 0
        self._before = match.snapshot()
        self._ahead: deque[Frames] = deque()
        self._drawer = ThreadPoolExecutor(1)
        self._drawing: Future[Frames] | None = None

    @property
    def pace(self) -> float:
        return max(1 / self.rate, median(self._timings) / CHUNK_FRAMES)

    def advance(self, row: Keys) -> list[Frames]:
        index, self._filled = self._filled, (self._filled + 1) % CHUNK_FRAMES
        chunk_is_full = self._filled == 0
        # A plain chunk is drawn while the one before is shown. If it is late the clock waits, so nothing piles up.
        if self._drawing is not None and (self.mode == "rollback" or chunk_is_full or self._drawing.done()):
            self._ahead.extend(self._drawing.result())
            self._drawing = None
        foreseen = self._ahead and np.array_equal(row, self._rows[index])
        self._rows[index:] = row
        if self.mode == "rollback" and not foreseen:
            self._match.restore(self._before)
            self._ahead = deque(self._draw(self._rows)[index:])
        if chunk_is_full:
            self._draw_on(row)
        return [self._ahead.popleft()] if self._ahead else []

    def close(self) -> None:
        """Leaves the match after its last full chunk."""
        self._drawer.shutdown()
        if self.mode == "rollback":
            self._match.restore(self._before)

    def _draw_on(self, row: Keys) -> None:
        """Between ticks: the chunk that has just been collected, or with rollback a guess at the next."""
        if self.mode == "rollback":
            if self._auto and median(self._timings) * self.rate > _PLAIN_ABOVE:
                self.mode = "plain"
                return
            self._before, self._rows[:] = self._match.snapshot(), row
        self._drawing = self._drawer.submit(self._draw, self._rows.copy())

    def _draw(self, rows: Keys) -> Frames:
        began = time.perf_counter()
        frames = self._match.step(rows)
        self._timings.append(time.perf_counter() - began)
        return frames
