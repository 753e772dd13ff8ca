import json
import time
from contextlib import ExitStack
from itertools import count

import cv2
import numpy as np
import pytest
from websockets.sync.client import connect

from wantofight import Engine
from wantofight.flows.live import engine_environment, engine_options
from wantofight.play.protocol import unpack_frame
from wantofight.play.server import serving

PATIENCE = 120


class Client:
    """What a page does over the WebSocket. It keeps every frame that it gets, by number."""

    def __init__(self, socket):
        self.socket, self.headers, self.pictures, self._numbers = socket, {}, {}, count()

    def send(self, **message):
        self.socket.send(json.dumps(message))

    def begin(self, start=0, seats=("bot", "bot"), **others):
        self.send(type="begin", start=start, seats=seats, **others)

    def key(self, player, key, down=True):
        self.send(type="key", player=player, key=key, down=down, number=next(self._numbers))

    def watch(self, frames=1):
        """Gives the last frame's header."""
        for _ in range(frames):
            header, files = unpack_frame(self.socket.recv(PATIENCE))
            self.headers[header.frame] = header
            self.pictures[header.frame] = [
                cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_COLOR_RGB) for file in files
            ]
            self.send(type="seen")
        return header

    def spar(self, frames):
        """Both players change keys at seeded times."""
        random = np.random.default_rng(0)
        for _ in range(frames):
            self.key(int(random.integers(2)), int(random.integers(8)), bool(random.random() < 0.4))
            header = self.watch()
        return header


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def client(stack):
    def open_client(link, **options):
        return Client(stack.enter_context(connect(f"ws{link.removeprefix('http')}match", proxy=None, **options)))

    return open_client


@pytest.fixture
def engine(bundle):
    return Engine.load(bundle)


@pytest.fixture
def environment(engine, bundle, tmp_path):
    return engine_environment(engine, engine_options(bundle, bundle, tmp_path, engine.backend), None, tmp_path)


@pytest.fixture
def link(stack, environment):
    return stack.enter_context(serving(environment))


@pytest.fixture
def few_starts(monkeypatch):
    """Drawing a whole cast takes seconds."""
    monkeypatch.setattr("wantofight.episodes.cast._FEWEST_STARTS", 2)
    monkeypatch.setattr("wantofight.episodes.cast._MOST_STARTS", 4)


@pytest.fixture(scope="session")
def eventually():
    def wait(find):
        deadline = time.monotonic() + PATIENCE
        while not (found := find()):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        return found

    return wait
