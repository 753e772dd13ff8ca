"""One match: the clock that turns key events into rows, and rows into frames."""

import asyncio
import secrets
import time
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from ..episodes.errors import WanToFightError
from ..episodes.forbidden import KeyFilter
from ..episodes.frames import Frames
from ..episodes.game import Game
from ..episodes.keys import CHUNK_FRAMES, PLAYERS, Keys, cancel_opposites, pack_rows, unpack_rows
from ..episodes.trace import MAX_ROWS
from .computer import Computer
from .environments import Environment
from .latch import KeyLatch
from .protocol import Begin, FrameHeader, Reading, encode_picture, pack_frame
from .screens import Screen

_MOST_DEBT = 0.1
"""Seconds that the clock makes up after slow frames. Beyond that, the match runs in slow motion."""
_CATCH_UP_ROWS = 64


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
    def __init__(self, environment: Environment, request: Begin) -> None:
        self.latch, self.trace = KeyLatch(), Trace(request.start)
        self._environment, self._request = environment, request
        self._paused, self._wants_real, self._asked = False, request.beside, asyncio.Event()
        self._screen: Screen | None = None
        self._real: Game | None = None
        self._computers: dict[int, Computer] = {}
        self._frame: Frames
        self._allowed = KeyFilter(environment.cast.forbidden)
        self._unshown: deque[tuple[Keys, list[int]]] = deque()
        self._standing: Reading | None = None
        self._picture = b""
        """The screen's latest."""

    def pause(self, paused: bool) -> None:
        self._paused = paused
        self._asked.set()

    def add_real_game(self) -> None:
        self._wants_real = True
        self._asked.set()

    async def run(self, show: Callable[[bytes], None]) -> None:
        """Play until the match is over, or cancelled. All work on the screen is done by one thread, in order."""
        worker = ThreadPoolExecutor(1)
        work = partial(asyncio.get_running_loop().run_in_executor, worker)
        try:
            screen = await work(self._open)
            due = time.monotonic()
            while not screen.over:
                if len(self.trace) >= MAX_ROWS:
                    raise WanToFightError("A match lasts at most an hour. Start another.")
                if self._wants_real and self._real is None:
                    await self._catch_up(screen, work, show)
                    due = time.monotonic()
                elif self._paused:
                    self._asked.clear()
                    await self._asked.wait()
                    due = time.monotonic()
                else:
                    if message := await work(self._tick, screen, *self.latch.take()):
                        show(message)
                    due = max(due + screen.pace, time.monotonic() - _MOST_DEBT)
                    await asyncio.sleep(due - time.monotonic())
        finally:
            closed = worker.submit(self._close)
            worker.shutdown(wait=False)
            await asyncio.shield(asyncio.wrap_future(closed))

    async def _catch_up(
        self, screen: Screen, work: Callable[..., Awaitable[Any]], show: Callable[[bytes], None]
    ) -> None:
        """Plays the real game up to the frame that is on screen, a little at a time so that it can be cancelled."""
        game, rows = await work(self._open_real), self.trace.keys()[: self._shown]
        for first in range(0, len(rows), _CATCH_UP_ROWS):
            frames = await work(list, map(game.step, rows[first : first + _CATCH_UP_ROWS]))
        if len(rows):
            show(self._pack(screen, rows[-1], [], [encode_picture(frames[-1]), self._picture]))

    @property
    def _shown(self) -> int:
        return len(self.trace) - len(self._unshown)

    def _open(self) -> Screen:
        for player, seat in enumerate(self._request.seats):
            if seat == "policy":
                start = self._environment.start(self._request.start)
                seed, difficulty = secrets.randbits(32), self._request.difficulty
                self._computers[player] = self._environment.computer(start, player, seed, difficulty)
                self._frame = start.frame
        self._screen = self._environment.open(self._request)
        return self._screen

    def _open_real(self) -> Game:
        self._real = self._environment.game_at(self._environment.start(self._request.start))
        return self._real

    def _close(self) -> None:
        for opened in (self._screen, self._real):
            if opened is not None:
                opened.close()

    def _tick(self, screen: Screen, row: Keys, events: list[int]) -> bytes | None:
        for player, computer in self._computers.items():
            row[player] = computer(self._frame)
        row = self._allowed(cancel_opposites(row))
        self.trace.append(row)
        self._unshown.append((row, events))
        if not (frames := screen.advance(row)):
            return None
        (row, events), (self._frame,) = self._unshown.popleft(), frames
        if (reader := self._environment.reader) is not None and self._shown % CHUNK_FRAMES == 0:
            health, time_up = reader.read(self._frame[None])
            self._standing = Reading(frame=self._shown, health=health[0].tolist(), time_up=bool(time_up[0]))
        self._picture = encode_picture(self._frame)
        real = [] if self._real is None else [encode_picture(self._real.step(row))]
        return self._pack(screen, row, events, [*real, self._picture])

    def _pack(self, screen: Screen, row: Keys, events: list[int], pictures: list[bytes]) -> bytes:
        header = FrameHeader(
            match=self.trace.id,
            serial=self._request.serial,
            frame=self._shown,
            mode=screen.mode,
            over=screen.over,
            held=row.tolist(),
            events=events,
            standing=self._standing,
            sizes=[len(picture) for picture in pictures],
        )
        return pack_frame(header, pictures)
