"""Plays scripted matches through the real server, and times frames and key presses as a page would."""

import asyncio
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from io import BytesIO
from itertools import count

import numpy as np
from PIL import Image
from websockets.asyncio.client import ClientConnection, connect

from ..episodes.errors import WanToFightError
from ..episodes.frames import Frames
from ..episodes.keys import CHUNK_FRAMES, PLAYERS, Key, Keys
from ..episodes.progress import progress
from .delay import EngineRedraw, GameRedraw, Redraw
from .environments import Environment
from .protocol import Begin, FrameHeader, KeyEvent, Seen, unpack_frame
from .server import serving

HOLD_SECONDS, REST_SECONDS = (0.2, 0.35), (0.6, 0.9)


@dataclass
class Log:
    presses: dict[int, tuple[float, KeyEvent]] = field(default_factory=dict)
    """By number: when each was sent."""
    frames: list[tuple[float, FrameHeader, Frames]] = field(default_factory=list)
    """With when each had been received and decoded."""

    def rows(self) -> Keys:
        if self.frames[-1][1].frame != len(self.frames):
            raise WanToFightError("The benchmark fell so far behind that it lost frames. Run it on an idle machine.")
        return np.array([header.held for _, header, _ in self.frames])


def benchmark(environment: Environment, seconds: int) -> dict[str, dict[str, float]]:
    assert environment.engine is not None
    start, rate, results = environment.cast.starts[0], environment.cast.game.rate, {}
    request = Begin(start=0, seats=("bot", "bot"))
    for chunks in ("rollback", "plain"):
        log = _play(environment, request.model_copy(update={"chunks": chunks}), seconds, chunks)
        redraw = EngineRedraw(log.rows(), environment.engine.start(start), chunks == "rollback", rate)
        results[chunks] = figures(log, redraw)
    if environment.open_game is not None:
        log = _play(Environment(environment.cast, environment.open_game), request, seconds, "real")
        with environment.game_at(start) as game:
            results["real"] = figures(log, GameRedraw(log.rows(), game))
    return results


def _play(environment: Environment, request: Begin, seconds: int, name: str) -> Log:
    async def match(link: str) -> None:
        async with connect(f"ws{link.removeprefix('http')}match", proxy=None) as socket:
            await socket.send(request.model_dump_json())
            numbers = count()
            hands = [asyncio.create_task(_press_keys(socket, player, numbers, log)) for player in range(PLAYERS)]
            await _watch(socket, seconds, name, log)
            for hand in hands:
                hand.cancel()

    log = Log()
    with serving(environment) as link:
        asyncio.run(match(link))
    return log


async def _press_keys(socket: ClientConnection, player: int, numbers: Iterator[int], log: Log) -> None:
    """One key at a time, with a rest in which most moves end, at times that bear no relation to the frames."""
    random = np.random.default_rng(player)
    while True:
        key = int(random.integers(len(Key)))
        for down, wait in ((True, REST_SECONDS), (False, HOLD_SECONDS)):
            await asyncio.sleep(random.uniform(*wait))
            event = KeyEvent(player=player, key=key, down=down, number=next(numbers))
            if down:
                log.presses[event.number] = time.perf_counter(), event
            await socket.send(event.model_dump_json())


async def _watch(socket: ClientConnection, seconds: int, name: str, log: Log) -> None:
    with progress(name, seconds, unit="s") as bar:
        while not log.frames or log.frames[-1][0] - log.frames[0][0] < seconds:
            header, (picture,) = unpack_frame(await socket.recv(decode=False))
            frame = np.asarray(Image.open(BytesIO(picture)), np.uint8)
            log.frames.append((time.perf_counter(), header, frame))
            await socket.send(Seen().model_dump_json())
            bar.update(min(int(log.frames[-1][0] - log.frames[0][0]), seconds) - bar.n)


def figures(log: Log, redraw: Redraw) -> dict[str, float]:
    times, headers, frames = zip(*log.frames, strict=True)
    presses = [
        (row, *log.presses[number])
        for row, header in enumerate(headers[: -redraw.horizon - CHUNK_FRAMES])
        for number in header.events
        if number in log.presses
    ]
    changes = [(redraw.first_change(frames, row, press.player, press.key), sent) for row, sent, press in presses]
    delays = [1000 * (times[index] - sent) for index, sent in changes if index is not None]
    found = {
        "frames_per_second": (len(times) - 1) / (times[-1] - times[0]),
        "longest_gap_ms": 1000 * float(np.diff(times).max()),
        "presses": len(presses),
        "presses_seen": len(delays),
    }
    if delays:
        found["delay_median_ms"], found["delay_p95_ms"] = np.percentile(delays, [50, 95]).tolist()
    return found
