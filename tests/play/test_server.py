import json
import shlex
import shutil
import zipfile
from io import BytesIO
from pathlib import Path
from urllib.parse import urlsplit

import av
import httpx
import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed

from wantofight import Engine
from wantofight.episodes.trace import read_trace
from wantofight.flows.live import engine_environment
from wantofight.models.config import bundle_id
from wantofight.play.app import MOST_MATCHES
from wantofight.play.connection import MESSAGES_A_SECOND, UNSEEN_FRAMES
from wantofight.play.protocol import MESSAGE_BYTES, unpack_frame
from wantofight.play.server import serving


def closing_reason(client):
    with pytest.raises(ConnectionClosed) as closed:
        while True:
            client.socket.recv(60)
    return closed.value.rcvd.code, closed.value.rcvd.reason


def saved(link, match):
    return zipfile.ZipFile(BytesIO(httpx.get(f"{link}matches/{match}.zip", trust_env=False, timeout=120).content))


def decoded(path):
    with av.open(path) as video:
        return [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]


def test_a_saved_match_replays_to_the_frames_that_were_shown(link, client, cli, bundle, arena, tmp_path, monkeypatch):
    page = client(link)
    page.begin(start=2, chunks="plain", beside=True)
    match = page.spar(40).match
    page.socket.close()
    saved(link, match).extractall(tmp_path)
    monkeypatch.chdir(tmp_path)
    generate, render = (shlex.split(line)[1:] for line in Path("replay.txt").read_text().splitlines())
    for command, video in ((generate, "match.mp4"), (render, "real.mp4")):
        cli(*command)
        assert np.array_equal(decoded(command[-1]), decoded(video))
    assert f"need engine {bundle_id(bundle)}" in cli(*generate, "--engine", "shipped", fails=True)
    cli(*generate[: generate.index("--enlarge")], "--out", "replay.npy", "--engine", bundle.rename("moved"))
    keys = read_trace(tmp_path / "keys.csv")
    real, generated = arena.render(arena.reset(2).state, keys), np.load("replay.npy")
    assert keys.any(axis=(0, 2)).all()
    for frame, pictures in page.pictures.items():
        assert np.array_equal(page.headers[frame].held, keys[frame - 1])
        assert np.array_equal(pictures, [real[frame], generated[frame]])
    assert len(decoded("match.mp4")) == len(keys) + 1


def test_the_policy_holds_its_seat_and_no_other(link, client):
    page = client(link)
    page.begin(seats=("bot", "policy"))
    page.watch(20)
    assert np.array([header.held for header in page.headers.values()]).any(axis=(0, 2)).tolist() == [False, True]


def test_a_bundle_s_opponent_takes_the_seat_and_sees_each_chunk_s_last_frame(
    bundle, add_opponent, client, stack, tmp_path, monkeypatch
):
    opponent, engine = add_opponent(bundle), Engine.load(bundle)
    monkeypatch.setattr("wantofight.play.session.secrets.randbits", lambda _: 5)
    monkeypatch.setattr("wantofight.play.connection.UNSEEN_FRAMES", 10**6)
    page = client(stack.enter_context(serving(engine_environment(engine, [], None, tmp_path))))
    page.begin(start=1, seats=("bot", "policy"), chunks="rollback")
    page.watch(24)
    start = engine.starts[1]
    seat = opponent.seat(start.players[1].name, start.players[0].name, 5)
    expected = np.concatenate([seat.keys(frame) for frame in (start.frame, *page.pictures[8], *page.pictures[16])])
    held = np.array([header.held for header in page.headers.values()])
    assert np.array_equal(held[:, 1], expected) and not held[:, 0].any()


def test_play_opens_on_the_first_shipped_engine_or_on_yours_and_offers_the_rest(bundle, cli, tmp_path, monkeypatch):
    def offered(*options):
        cli("play", *options)
        environment, *_, menu = served.pop()
        return environment.engine.bundle.folder.resolve(), menu.first, list(menu.others)

    served, second = [], shutil.copytree(bundle, tmp_path / "second")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("wantofight.play.server.serve", lambda *given: served.append(given))
    for module in ("live", "tracking.engines"):
        monkeypatch.setattr(f"wantofight.flows.{module}.SHIPPED_ENGINES", {"first": bundle, "second": second})
    assert offered() == (bundle, "first", ["second"])
    own = shutil.copytree(bundle, tmp_path / "workspace/engine")
    assert offered() == (own, "yours", ["first", "second"])


def test_a_page_that_falls_behind_gets_the_newest_frame_and_no_queue(link, client, eventually, fast_clock):
    page = client(link)
    page.begin()
    header = [unpack_frame(page.socket.recv(60))[0] for _ in range(UNSEEN_FRAMES)][-1]
    eventually(lambda: len(saved(link, header.match).read("keys.csv").splitlines()) > header.frame + 40)
    page.send(type="seen")
    assert page.watch().frame > header.frame + 20


@pytest.mark.parametrize(
    "message",
    [
        "",
        "{",
        "[]",
        b"\x00",
        '{"type": "launch"}',
        '{"type": "key", "player": 2, "key": 0, "down": true, "number": 0}',
        '{"type": "key", "player": 0, "key": -1, "down": true, "number": 0}',
        '{"type": "begin", "start": 0, "seats": ["bot"]}',
        '{"type": "seen"}'.ljust(MESSAGE_BYTES + 1),
    ],
    ids=lambda message: repr(message)[:40],
)
def test_a_bad_message_closes_that_connection_alone(link, client, message, monkeypatch):
    monkeypatch.setattr("wantofight.play.connection.UNSEEN_FRAMES", unseen := 2)
    good, bad = client(link), client(link)
    good.begin()
    before = good.watch().frame
    bad.socket.send(message)
    assert closing_reason(bad)[0] == (1009 if len(message) > MESSAGE_BYTES else 1008)
    assert good.watch(unseen + 1).frame > before + unseen


def test_too_many_messages_close_the_connection(link, client, monkeypatch):
    monkeypatch.setattr("wantofight.play.connection.time", type("Stopped", (), {"monotonic": lambda: 0}))
    page = client(link)
    for _ in range(MESSAGES_A_SECOND + 1):
        page.send(type="seen")
    assert closing_reason(page) == (1008, "Too many messages.")


def test_one_page_too_many_is_turned_away(link, client):
    pages = [client(link) for _ in range(MOST_MATCHES + 1)]
    assert closing_reason(pages[-1])[0] == 1013
    pages[0].begin()
    assert pages[0].watch().frame >= 1


def test_a_start_that_is_not_there_is_explained_and_the_page_stays(link, client):
    page = client(link)
    page.begin(start=3)
    assert "from 0 to 2" in json.loads(page.socket.recv(60))["error"]
    page.begin(setup="mine")
    assert "emulated game" in json.loads(page.socket.recv(60))["error"]
    page.begin(start=2)
    assert page.watch().frame >= 1


def test_a_port_in_use_gets_one_line(link, spawn, bundle):
    errors = spawn("play", "--engine", bundle, "--port", urlsplit(link).port).communicate()[1]
    named, backend, error = errors.splitlines()
    assert named.startswith(f"Engine: {bundle}") and backend == "Backend: onnx"
    assert error.startswith("Error: Cannot listen") and "Try another --port" in error
