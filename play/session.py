"""One match: the clock that turns key events into rows, and rows into frames."""

import asyncio
import secrets
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ..episodes.errors import WanToFightError
from ..episodes.forbidden import KeyFilter
from ..episodes.keys import PLAYERS, Keys, cancel_opposites, pack_rows, unpack_rows
from ..episodes.trace import MAX_ROWS
from .latch import KeyLatch
from .protocol import Begin, FrameHeader, encode_picture, pack_frame
from .screens import Screen
from .venues import Venue

_MOST_DEBT = 0.1
"""Seconds that the clock makes up after slow frames. Beyond that, the match runs in slow motion."""


class Trace:
    """All that is needed to play a match again."""

    def __init__(self, start: int) -> None:
        self.id, self.start, self._packed = secrets.token_urlsafe(12), start, bytearray()

    def __len__(self) -> int:
        return len(self._packed) // PLAYERS

    def append(self, row: Keys) -> None:
        self._packed += pack_rows(row)

    def keys(self) -> Keys:
        return unpack_rows(bytes(self._packed))


class Session:
    def __init__(self, venue: Venue, request: Begin) -> None:
        self.latch, self.trace, self.running = KeyLatch(), Trace(request.start), asyncio.Event()
        self.running.set()
        self._venue, self._request = venue, request
        self._screen: Screen | None = None
        self._policy: Iterator[Keys] | None = None
        if venue.policy is not None and "policy" in request.seats:
            self._policy = venue.policy.stream(PLAYERS, secrets.randbits(32))
        self._allowed = KeyFilter(venue.forbidden)
        self._unshown: deque[tuple[Keys, list[int]]] = deque()

    async def run(self, show: Callable[[bytes], None]) -> None:
        """Play until cancelled. All work on the screen is done by one thread, in order."""
        loop, worker = asyncio.get_running_loop(), ThreadPoolExecutor(1)
        try:
            screen = await loop.run_in_executor(worker, self._open)
            due = time.monotonic()
            while len(self.trace) < MAX_ROWS:
                if not self.running.is_set():
                    await self.running.wait()
                    due = time.monotonic()
                if message := await loop.run_in_executor(worker, self._tick, screen, *self.latch.take()):
                    show(message)
                due = max(due + screen.pace, time.monotonic() - _MOST_DEBT)
                await asyncio.sleep(due - time.monotonic())
            raise WanToFightError("A match lasts at most an hour. Start another.")
        finally:
            closed = worker.submit(self._close)
            worker.shutdown(wait=False)
            await asyncio.shield(asyncio.wrap_future(closed))

    def _open(self) -> Screen:
        self._screen = self._venue.open(self._request)
        return self._screen

    def _close(self) -> None:
        if self._screen is not None:
            self._screen.close()

    def _tick(self, screen: Screen, row: Keys, events: list[int]) -> bytes | None:
        if self._policy is not None:
            row = np.where(np.equal(self._request.seats, "policy")[:, None], next(self._policy), row)
        row = self._allowed(cancel_opposites(row))
        self.trace.append(row)
        self._unshown.append((row, events))
        if not (pictures := [encode_picture(picture) for picture in screen.advance(row)]):
            return None
        row, events = self._unshown.popleft()
        header = FrameHeader(
            match=self.trace.id,
            frame=len(self.trace) - len(self._unshown),
            mode=screen.mode,
            held=row.tolist(),
            events=events,
            sizes=[len(picture) for picture in pictures],
        )
        return pack_frame(header, pictures)
