"""Exports an engine for the web, and measures the page in Chromium. docs/web.md says what each figure means.

python ops/web_benchmark.py [ENGINE] [--seconds 60]
"""

import argparse
import base64
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from playwright.sync_api import Page, sync_playwright

from wantofight.api import Engine
from wantofight.cli.printing import print_json
from wantofight.episodes.forbidden import Forbidden
from wantofight.episodes.keys import CHUNK_FRAMES, PLAYERS, ROW, Key, Keys, cancel_opposites
from wantofight.play.bench import HOLD_SECONDS, REST_SECONDS, Log, figures
from wantofight.play.delay import EngineRedraw
from wantofight.play.protocol import FrameHeader, KeyEvent
from wantofight.play.web import export_web
from wantofight.policy.corpus import to_chords

_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
_CODES = (
    ("KeyW", "KeyA", "KeyS", "KeyD", "KeyU", "KeyI", "KeyJ", "KeyK"),
    ("ArrowUp", "ArrowLeft", "ArrowDown", "ArrowRight", "Numpad7", "Numpad8", "Numpad4", "Numpad5"),
)
_MASHING_SECONDS = (0.08, 0.17)
_SETTLING_SECONDS, _COMPARED_CHUNKS = 8, 60

# A frame counts as shown at the browser's next paint.
_WATCH = """async () => {
    const [{ Stage }, { LocalHost }] = await Promise.all([import("./stage.js"), import("./local/host.js")]);
    const { showFrame } = Stage.prototype, { send } = LocalHost.prototype;
    let pressedAt;
    addEventListener("keydown", (event) => (pressedAt = event.timeStamp), { capture: true });
    Stage.prototype.showFrame = function (header, pictures) {
        showFrame.call(this, header, pictures);
        requestAnimationFrame(() => {
            log.frames.push([performance.now(), header]);
            pixels.push(pictures[0].data);
        });
    };
    LocalHost.prototype.send = function (message) {
        if (message.type === "begin") Object.assign(window, { log: { frames: [], presses: [] }, pixels: [] });
        if (message.type === "begin") log.start = message.start;
        if (message.down) log.presses.push([pressedAt, message]);
        send.call(this, message);
    };
}"""
_FIRST_FRAME = """() => new Promise((resolve, reject) => {
    const poll = setInterval(() => {
        if (document.body.dataset.state === "ready") document.querySelector("#begin").click();
        if (performance.now() > 60_000) reject(Error(document.querySelector("#stage").innerText));
        if (!document.querySelector("#stage").dataset.frame) return;
        clearInterval(poll);
        requestAnimationFrame(() => resolve(performance.now()));
    }, 10);
})"""
_DOWNLOAD = """() => Object.assign(
    document.createElement("a"), { href: URL.createObjectURL(new Blob(pixels)), download: "pixels" }
).click()"""
_LOAD = """async () => {
    const { Engine } = await import("./local/engine.js");
    window.engine ??= await Engine.load(await (await fetch("cast.json")).json());
}"""
# The first chunk is from the browser's own beginning, and each later one from Python's state.
_DRAW = """async ({ start, seed, chunk, tensors, rows }) => {
    const state = chunk === 1 ? (window.first = await engine.begin(start, seed)) : { seed, chunk };
    state.tensors ??= first.tensors.map(
        (like, at) => ({ ...like, data: new like.data.constructor(Uint8Array.fromBase64(tensors[at]).buffer) }),
    );
    return (await engine.draw(state, rows)).frames.map((frame) => frame.toBase64());
}"""


@contextmanager
def hosting(folder: Path) -> Iterator[tuple[str, list[Path]]]:
    """A static host on loopback that compresses nothing. Gives its link, and the files that it is asked for."""
    asked: list[Path] = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_: Any) -> None:
            path = Path(self.translate_path(self.path))
            asked.append(path / "index.html" if path.is_dir() else path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=str(folder))) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/", asked
        finally:
            server.shutdown()


def levels_apart(page: Page, engine: Engine, keys: Keys, start: int = 1, seed: int = 3) -> list[int]:
    """For each chunk of `keys` [chunks, 8, players, 8], the most that a pixel differs. `page` is in the folder."""
    match, differences = engine.start(engine.starts[start], seed), []
    page.evaluate(_LOAD)
    for chunk, rows in enumerate(keys, start=1):
        tensors = [base64.b64encode(tensor.tobytes()).decode() for tensor in match.snapshot().state[0].tensors]
        given = {"start": start, "seed": seed, "chunk": chunk, "tensors": tensors, "rows": to_chords(rows).tolist()}
        drawn = np.frombuffer(b"".join(map(base64.b64decode, page.evaluate(_DRAW, given))), np.uint8)
        differences.append(int(np.abs(match.step(rows).ravel().astype(int) - drawn).max()))
    return differences


def _key_events(seconds: int, rest: tuple[float, float], hold: tuple[float, float]) -> list[tuple[float, str, bool]]:
    events = []
    for player in range(PLAYERS):
        random, now = np.random.default_rng(player), 0.0
        while now < seconds:
            code = _CODES[player][random.integers(len(Key))]
            for down, wait in ((True, rest), (False, hold)):
                events.append((now := now + random.uniform(*wait), code, down))
    return sorted(events)


def _play(page: Page, link: str, engine: Engine, events: list[tuple[float, str, bool]]) -> dict[str, object]:
    page.goto(link)
    page.wait_for_selector("[data-state=ready]")
    page.evaluate(_WATCH)
    # As while people choose their characters. The browser is still compiling.
    time.sleep(_SETTLING_SECONDS)
    page.keyboard.press("Enter")
    began = time.monotonic()
    for moment, code, down in events:
        time.sleep(max(began + moment - time.monotonic(), 0))
        (page.keyboard.down if down else page.keyboard.up)(code)
    mode = page.inner_text("#mode")
    page.keyboard.press("Escape")
    time.sleep(1)
    with page.expect_download() as download:
        page.evaluate(_DOWNLOAD)
    width, height = engine.size
    frames = np.fromfile(download.value.path(), np.uint8).reshape(-1, height, width, 4)[..., :3]
    seen = page.evaluate("log")
    log = Log(
        {press["number"]: (moment / 1000, KeyEvent(**press)) for moment, press in seen["presses"]},
        [
            (moment / 1000, FrameHeader(**header, sizes=[]), frame)
            for (moment, header), frame in zip(seen["frames"], frames, strict=True)
        ],
    )
    match, rate = engine.start(engine.starts[seen["start"]]), engine.bundle.cast.game.rate
    return {"mode": mode, **figures(log, EngineRedraw(log.rows(), match, mode == "Rollback", rate))}


def measure(engine: Engine, folder: Path, seconds: int) -> dict[str, object]:
    export_web(engine.bundle, Forbidden(), folder)
    with hosting(folder) as (link, asked), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_FLAGS)
        (page := browser.new_page()).goto(link)
        results = {"chromium": browser.version, "first_frame_ms": page.evaluate(_FIRST_FRAME)}
        results["fetched_mb"] = sum(path.stat().st_size for path in asked) / 1e6
        calm, mashing = _key_events(seconds, REST_SECONDS, HOLD_SECONDS), _key_events(seconds, *[_MASHING_SECONDS] * 2)
        for name, query, events in (("default", "", calm), ("mashing", "", mashing), ("plain", "?chunks=plain", calm)):
            results[name] = _play(page, link + query, engine, events)
        page.goto(f"{link}cast.json")
        held = cancel_opposites(np.random.default_rng(0).random((2 * _COMPARED_CHUNKS, PLAYERS, len(Key))) < 0.2)
        levels = levels_apart(page, engine, held.repeat(CHUNK_FRAMES // 2, axis=0).reshape(-1, CHUNK_FRAMES, *ROW))
        results["chunk_ms"] = page.evaluate("engine.cost")
    return {**results, "chunks_by_levels_apart": {level: levels.count(level) for level in sorted(set(levels))}}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", nargs="?", default="shipped")
    parser.add_argument("--seconds", type=int, default=60, help="how long each of three matches lasts")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        print_json(measure(Engine.load(options.engine, backend="onnx"), Path(scratch), options.seconds))
