"""What the exported page does again in JavaScript. Each test gives both languages the same vectors."""

from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save

from wantofight.agents.reward_reader import RewardReader
from wantofight.collectors.game_file import read_spec
from wantofight.episodes.forbidden import Forbidden
from wantofight.episodes.keys import cancel_opposites
from wantofight.episodes.trace import write_trace
from wantofight.flows.tracking.engines import SHIPPED, SHIPPED_ENGINES
from wantofight.models.bundle import Bundle
from wantofight.models.noise import chunk_noise
from wantofight.ops.browsers import hosting
from wantofight.play import web
from wantofight.play.latch import KeyLatch
from wantofight.play.rollback import NeuralScreen
from wantofight.policy.corpus import holds, to_chords, to_keys


@pytest.fixture(scope="module")
def run(browsers):
    """Runs a function of one argument in a page, with the exports of page/local/MODULE.js as `js`."""
    with hosting(Path(web.__file__).with_name("page")) as (link, _), closing(page := browsers("chromium")):
        page.goto(f"{link}style.css")

        def call(module, function, argument=None):
            page.evaluate(f"async () => void (window.js = await import('./local/{module}.js'))")
            return page.evaluate(function, argument)

        yield call


@pytest.fixture(scope="module")
def play(run):
    script = Path(__file__).with_name("virtual_time.js").read_text()

    def on_virtual_time(rows, frame_cost, chunks="auto", computer=False):
        return run("rollback", script, {"rows": rows, "frameCost": frame_cost, "chunks": chunks, "computer": computer})

    return on_virtual_time


def changing(rows, longest, seed=0):
    """Rows of two chords, each held for 1 to `longest` rows. The last 24 rows hold the same."""
    random = np.random.default_rng(seed)
    players = [np.arange(1, rows + 1).repeat(random.integers(1, longest + 1, rows))[:rows] for _ in range(2)]
    return np.pad(np.transpose(players), ((0, 24), (0, 0)), mode="edge").tolist()


def test_the_noise_is_numpy_s(run):
    seed, chunk, shape = 2**32 - 1, 13_500, (3, 2, 40, 8, 16)
    expected = chunk_noise(seed, chunk, shape).ravel()
    assert (np.abs(expected) > 3.66).sum() > 2, "the ziggurat's tail is to be tested too"
    noise = run("random", "(given) => js.chunkNoise(...given).join()", [seed, chunk, shape])
    np.testing.assert_allclose(np.array(noise.split(","), np.float32), expected, rtol=2e-7, atol=0)


def test_opposite_keys_cancel_and_a_trace_is_written_alike(run, random_keys, tmp_path):
    every = np.arange(256, dtype=np.uint8)
    cancelled = run("keys", "(chords) => chords.map(js.cancelOpposites)", every.tolist())
    assert cancelled == to_chords(cancel_opposites(to_keys(every))).tolist()
    write_trace(tmp_path / "keys.csv", keys := random_keys(20))
    assert run("keys", "(rows) => js.toCsv(rows)", to_chords(keys).tolist()) == (tmp_path / "keys.csv").read_text()


@pytest.mark.parametrize("between_rows", [3, 150])
def test_the_latch_gives_the_same_rows(run, between_rows):
    random, latch, expected = np.random.default_rng(0), KeyLatch(), []
    events = [[int(random.integers(8)), bool(random.integers(2)), number] for number in range(900)]
    batches = [events[first : first + between_rows] for first in range(0, 900, between_rows)] + [[]] * 7
    for batch in batches:
        for event in batch:
            latch.push(0, *event)
        row, numbers = latch.take()
        expected.append([int(to_chords(row)[0]), sorted(numbers)])
    script = """(batches) => {
        const latch = new js.KeyLatch();
        return batches.map((batch) => (batch.forEach((event) => latch.push(...event)), latch.take()));
    }"""
    assert [[taken["chord"], sorted(taken["events"])] for taken in run("keys", script, batches)] == expected


@pytest.mark.parametrize("parts", [["chords"], ["motions"], ["chords", "motions"], []], ids=str)
def test_the_same_moves_are_held_back(run, random_keys, parts):
    forbidden = Forbidden().model_copy(update={part: getattr(read_spec("kof97").forbidden, part) for part in parts})
    keys = random_keys(300).repeat(2, axis=0) | np.pad(random_keys(600, seed=1)[..., 4:], ((0, 0), (0, 0), (4, 0)))
    script = "([forbidden, players]) => players.map((chords) => chords.map(js.keyFilter(forbidden)))"
    allowed = run("forbidden", script, [forbidden.model_dump(mode="json"), to_chords(keys).T.tolist()])
    assert allowed == to_chords(forbidden.clean(keys)).T.tolist()
    assert (allowed != to_chords(keys).T.tolist()) == bool(parts)


def test_the_keyboard_policy_presses_the_same_keys(run):
    policy = Bundle.open(SHIPPED).policy
    expected = to_chords(np.concatenate(list(islice(policy.stream(1, 7), 300)))).tolist()
    script = """async (file) => {
        const { readTensors } = await import("./local/files.js");
        return [...js.policyChords(readTensors(Uint8Array.fromHex(file)), 7).take(300)];
    }"""
    assert run("policy", script, save(dict(policy.weights)).hex()) == expected and len(set(expected)) > 8


def test_the_reward_reader_reads_the_same(run):
    """A frame that is shifted sideways makes it read levels of health that no start has."""
    bundle = Bundle.open(SHIPPED_ENGINES["tournament"])
    reader, start = RewardReader.of(bundle), bundle.cast.starts[0].frame
    frames = np.stack([np.roll(start, shift, axis=1) for shift in (0, 15, -25, 40)])
    script = """async ([file, frames, width]) => {
        const weights = (await import("./local/files.js")).readTensors(Uint8Array.fromHex(file));
        return frames.map((frame) => js.readStanding(weights, Uint8Array.fromHex(frame), width));
    }"""
    weights = save({name: array.astype(np.float32) for name, array in reader.weights.items()})
    read = run("reader", script, [weights.hex(), [frame.tobytes().hex() for frame in frames], start.shape[1]])
    health, time_up = reader.read(frames)
    assert [[each[name] for each in read] for name in ("health", "time_up")] == [health.tolist(), time_up.tolist()]
    assert len(np.unique(health)) > 1


@pytest.mark.parametrize(
    ("healths", "round_frames", "result"),
    [
        ([[1, 0.5], [0, 0.5], [0, 0.5]], None, {"winner": 1, "how": "K.O.", "frame": 24}),
        ([[0, 0], [0, 0]], None, {"winner": None, "how": "K.O.", "frame": 16}),
        ([[1, 0], [1, 1], [1, 0], [1, 0.5]], None, None),
        ([[0.5, 0.25]] * 3, 24, {"winner": 0, "how": "Time", "frame": 24}),
        ([*[[0.25, 0.5]] * 4, [1, 1]], None, {"winner": 1, "how": "Round over", "frame": 40}),
    ],
    ids=["knockout", "draw", "glitches", "clock", "refill"],
)
def test_the_referee_decides_a_round_but_not_on_one_frame(run, healths, round_frames, result):
    script = """([healths, round_frames]) => {
        const referee = new js.Referee({ rate: 30, referee: { round_frames } });
        healths.forEach((health, at) => [1, 2].forEach(() => referee.see({ frame: 8 * (at + 1), health })));
        return referee.result;
    }"""
    assert run("../referee", script, [healths, round_frames]) == result


class Names:
    """A match whose frames are names, as in virtual_time.js."""

    def __init__(self):
        self.past = []

    def snapshot(self):
        return self.past

    def restore(self, past):
        self.past = past

    def step(self, rows):
        past, keys = self.past, to_chords(rows).tolist()
        self.past = past + keys
        return [{"past": past, "keys": keys, "index": index} for index in range(8)]


def test_with_an_engine_that_takes_no_time_rollback_shows_the_same_drawings(play):
    rows = changing(48, 9)
    with closing(NeuralScreen(Names(), "rollback", 0)) as screen:
        expected = [screen.advance(row)[0] for row in to_keys(np.array(rows, np.uint8))]
    shown = play(rows, 0)["shown"]
    assert [each["frame"] for each in shown] == expected and [each["row"] for each in shown] == rows


@pytest.mark.parametrize("longest", [3, 20])
@pytest.mark.parametrize(("cost", "mode"), [(0.9, "rollback"), (2.3, "rollback"), (4.5, "rollback"), (7, "plain")])
def test_a_slower_engine_keeps_the_pace_loses_no_tap_and_shows_only_true_frames(play, cost, mode, longest):
    result = play(rows := changing(96, longest), cost)
    shown, trace = result["shown"], [each["row"] for each in result["shown"]]
    for number, each in enumerate(shown):
        frame = each["frame"]
        assert frame["past"] + frame["keys"][: frame["index"] + 1] == trace[: number + 1]
    for pressed, taken in zip(np.transpose(rows), np.transpose(trace), strict=True):
        pressed, taken = holds(pressed), holds(np.trim_zeros(taken, "f"))
        assert [chord for chord, _ in taken] == [chord for chord, _ in pressed]
        assert all(held >= min(meant, 4) for (_, meant), (_, held) in zip(pressed, taken, strict=True))
    # In frames. At worst a change waits out a redraw, and then there is no time for another before the next chunk.
    delays = [each["time"] - shown[event // 2]["time"] for each in shown for event in each["events"]]
    assert result["mode"] == mode and max(delays) <= (3 * cost + 1 if mode == "rollback" else 16)
    assert np.diff([each["time"] for each in shown]).max() < 2


def test_plain_chunks_and_the_computer_s_keys_cause_no_redraw(play):
    assert play(changing(40, 3), 1, "plain")["draws"] == 64 // 8 + 1
    result = play([[0, 9]] * 64, 1, computer=True)
    assert [each["row"][1] for each in result["shown"]] == [number // 8 for number in range(64)]
    assert result["draws"] == 64 // 8 + 1


@pytest.mark.parametrize(("cost", "delay", "loss", "keeps_pace"), [(1, 3, 0.02, True), (2, 20, 0.5, False)])
def test_two_browsers_confirm_the_same_frames_with_every_key_in_them(run, cost, delay, loss, keeps_pace):
    rows = np.pad(np.array(changing(200, 6)) % 256, ((0, 80), (0, 0)), mode="edge")
    script = Path(__file__).with_name("virtual_peers.js").read_text()
    sides = run("exchange", script, {"rows": rows.tolist(), "frameCost": cost, "delay": delay, "loss": loss})
    host, guest = (side["confirmed"][:32] for side in sides)
    assert host == guest == [host[31][: 8 * (number + 1)] for number in range(32)]
    for pressed, taken in zip(rows.T, np.transpose(host[31]), strict=True):
        assert [chord for chord, _ in holds(np.trim_zeros(taken, "f"))] == [chord for chord, _ in holds(pressed)]
    # In frames. The guest began 10 late.
    times = np.array([side["times"] for side in sides])
    assert (np.diff(times).max() < 2) == keeps_pace
    assert not keeps_pace or abs(times[0, -1] - times[1, -1]) < 2


@pytest.mark.parametrize(
    ("cost", "query", "tried"), [(30, "", False), (30, "webgpu", True), (300, "", True), (300, "wasm", False)]
)
def test_webgpu_is_tried_only_if_it_is_asked_for_or_webassembly_is_too_slow(run, cost, query, tried):
    script = """async ([cost, query]) => {
        const { Engine } = await import("./local/engine.js");
        let tried = false;
        history.replaceState(null, "", `?runtime=${query}`);
        Object.defineProperty(navigator, "gpu", { configurable: true, get: () => void (tried = true) });
        Engine.load = async () => ({ cost, drawn: Infinity, begin() {} });
        await new Promise((open) => new js.LocalHost({ rate: 30 }, { open, start() {}, notice() {} }));
        await new Promise((wake) => setTimeout(wake));
        return tried;
    }"""
    assert run("host", script, [cost, query]) == tried


@pytest.mark.parametrize("stun", [None, "stun:127.0.0.1:3478"])
def test_webrtc_is_given_no_server_but_the_exporter_s(run, stun):
    script = """(stun) => new Promise((resolve) => {
        window.RTCPeerConnection = function ({ iceServers }) { resolve(iceServers); };
        new js.Peer({ stun });
    })"""
    assert run("peer", script, stun) == ([{"urls": stun}] if stun else [])


@pytest.mark.parametrize(("error", "drift", "taken"), [(2, 0, True), (3, 0, False), (0, 3, False)])
def test_a_gpu_is_trusted_only_if_its_frames_and_its_state_are_right(run, error, drift, taken):
    script = """([error, drift]) => {
        const drawOn = async (gpu, state) => ({ frames: [[state + gpu * error]], after: state + gpu * drift });
        return js.timeIfRight({ runtime: 0, drawOn }, 1, 100).then(() => true, ({ message }) => message);
    }"""
    assert run("gpu", script, [error, drift]) == (taken or "it draws other pictures than WebAssembly does")


def test_a_chunk_is_drawn_on_webassembly_if_the_gpu_is_lost(run):
    script = """async () => {
        const runtime = (level) => ({ run: async () => [{ data: new Uint8Array(8).fill(level) }], close() {} });
        const engine = Object.assign(new js.Engine(), { runtime: runtime(1), noiseShape: [1] }), gpu = runtime(2);
        const draw = async () => {
            const { frames } = await engine.draw({ seed: 0, chunk: 1, tensors: [] }, Array(8).fill([0, 0]));
            return [frames[0][0], engine.runsOn];
        };
        engine.useGpu(gpu, 1);
        const before = await draw();
        gpu.run = () => Promise.reject(Error("lost"));
        return [before, await draw()];
    }"""
    assert run("engine", script) == [[2, "WebGPU"], [1, "WebAssembly"]]
