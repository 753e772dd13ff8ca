import json
import shutil
import time
from contextlib import ExitStack
from itertools import count

import cv2
import numpy as np
import onnx
import pytest
from safetensors.numpy import save_file
from websockets.sync.client import connect

from wantofight import Engine
from wantofight.agents.additions import origin_of
from wantofight.agents.opponent import Opponent, OpponentHeader
from wantofight.agents.reward_reader import ReaderHeader
from wantofight.episodes.cast import Cast
from wantofight.episodes.stored import file_hash
from wantofight.flows.live import engine_environment, engine_options
from wantofight.models.bundle import Bundle
from wantofight.models.packing import save_bundle
from wantofight.play.protocol import unpack_frame
from wantofight.play.server import serving
from wantofight.policy.model import Policy

PATIENCE = 120
OPPONENT = """
<ir_version: 10, opset_import: ["" : 20]>
opponent (uint8[%d, %d, 3] frame, int32[2] identities, float[1] memory, float[1] chance)
    => (bool[8, 8] keys, float[1] next_memory)
<
    float[2] weights = {1, 3}, float many = {100}, float one = {1}, int32 base = {11},
    int32[8, 1] rows = {0, 1, 2, 3, 4, 5, 6, 7}, int32[8] limits = {0, 0, 2, 4, 0, 6, 0, 8}
>
{
    levels = Cast<to = 6>(frame)
    light = ReduceSum<keepdims = 0>(levels)
    names = Cast<to = 1>(identities)
    pair = MatMul(names, weights)
    luck = Mul(chance, many)
    mixed = Sum(pair, memory, luck)
    whole = Cast<to = 6>(mixed)
    total = Add(light, whole)
    each = Add(total, rows)
    rest = Mod(each, base)
    keys = Less(rest, limits)
    next_memory = Add(memory, one)
}
"""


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


@pytest.fixture(scope="session")
def engine(tmp_path_factory, make_streamer, identities, arena, smoke_params):
    """One for all the tests, since loading it takes longer than most of them do."""
    folder = tmp_path_factory.mktemp("play") / "bundle"
    cast = Cast(arena.info, arena.portraits, [arena.reset(seed) for seed in range(3)])
    save_bundle(folder, make_streamer(), "0" * 12, identities, cast, Policy(smoke_params().policy))
    return Engine.load(folder)


@pytest.fixture
def bundle(engine, tmp_path):
    """A copy, which a test may change."""
    return shutil.copytree(engine.bundle.folder, tmp_path / "bundle")


@pytest.fixture(scope="session")
def add_opponent():
    """Gives a bundle one whose keys depend on each of its inputs. It presses only crouch, right and the kicks."""

    def add(folder):
        bundle, place = Bundle.open(folder), folder / OpponentHeader.FOLDER
        width, height = bundle.header.size
        place.mkdir()
        onnx.save(onnx.parser.parse_model(OPPONENT % (height, width)), graph := place / OpponentHeader.WEIGHTS)
        OpponentHeader(**origin_of(bundle), hash=file_hash(graph), memory=1, training=None, seed=0).save(place)
        return Opponent.of(bundle)

    return add


@pytest.fixture(scope="session")
def reader_weights():
    """Those of a reward reader that sees the player `loser` knocked out in every frame."""

    def make(loser):
        shapes = {"rows": (3, 1), "columns": (3, 1), "mean": (3, 1, 3), "hidden": (3, 3, 1), "hidden_bias": (3, 1, 1)}
        weights = {name: np.zeros(shape, np.float32) for name, shape in (shapes | {"head": (3, 1, 2)}).items()}
        classes = np.eye(2, dtype=np.float32)[[0, loser, 1 - loser], None]
        return weights | {"head_bias": classes, "levels": np.arange(2, dtype=np.float32)}

    return make


@pytest.fixture(scope="session")
def add_reader(reader_weights):
    def add(folder):
        origin, weights = origin_of(Bundle.open(folder)), reader_weights(1)
        (place := folder / ReaderHeader.FOLDER).mkdir()
        places = {name: weights[name].astype(np.int64) for name in ("rows", "columns")}
        save_file(weights | places, path := place / ReaderHeader.WEIGHTS)
        ReaderHeader(**origin, hash=file_hash(path), throws=False, overhead=False).save(place)

    return add


@pytest.fixture
def fast_clock(monkeypatch):
    """For a test that waits for many frames, and presses no keys meanwhile."""
    monkeypatch.setattr("wantofight.play.screens.Screen.pace", 0.005)
    monkeypatch.setattr("wantofight.play.rollback.NeuralScreen.pace", 0.005)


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
