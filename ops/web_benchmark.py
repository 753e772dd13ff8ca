"""Exports an engine for the web, and measures the page in Chromium. docs/play.md says what each figure means.

python ops/web_benchmark.py [ENGINE] [--seconds 60]
python ops/web_benchmark.py [ENGINE] --online 20 [--guest firefox]
"""

import argparse
import base64
import os
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from playwright.sync_api import Page, ViewportSize, sync_playwright

from wantofight.api import Engine
from wantofight.cli.printing import print_json
from wantofight.episodes.forbidden import Forbidden
from wantofight.episodes.keys import ATTACK_KEYS, CHUNK_FRAMES, PLAYERS, ROW, Key, Keys, cancel_opposites
from wantofight.ops.browsers import BROWSERS, Relay, hosting, launch, until
from wantofight.play.bench import HOLD_SECONDS, REST_SECONDS, Log, figures
from wantofight.play.delay import EngineRedraw
from wantofight.play.protocol import FrameHeader, KeyEvent
from wantofight.play.web import export_web
from wantofight.policy.corpus import to_chords

_CODES = (
    ("KeyW", "KeyA", "KeyS", "KeyD", "KeyR", "KeyT", "KeyF", "KeyG"),
    ("ArrowUp", "ArrowLeft", "ArrowDown", "ArrowRight", "KeyI", "KeyO", "KeyK", "KeyL"),
)
# Each way.
_DELAY_SECONDS, _LOSS = 0.1, 0.02
# People take a while to pass a reply, by when the guest's browser has stopped trying.
_REPLY_SECONDS = 20
# With no GPU, two browsers that paint large windows leave the engine too little of two cores.
_WINDOW: ViewportSize = {"width": 480, "height": 600}
_MASHING_SECONDS = (0.08, 0.17)
_SETTLING_SECONDS, _COMPARED_CHUNKS = 8, 60

# A frame counts as shown at the browser's next paint. No knockout cuts the match short.
_WATCH = """async () => {
    const [{ Stage }, { LocalHost }] = await Promise.all([import("./stage.js"), import("./local/host.js")]);
    const { showFrame } = Stage.prototype, { send } = LocalHost.prototype;
    (await import("./referee.js")).Referee.prototype.see = () => {};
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
_WATCH_ROUNDS = """async () => {
    const [{ Referee }, { Match, TIMES }] = await Promise.all([import("./referee.js"), import("./match.js")]);
    const { see } = Referee.prototype, seeFrame = Match.prototype.see;
    window.rounds = [];
    // The pause after a round stays, since a guest sees its end later, and a rematch would cut that short.
    Object.assign(TIMES, { count: 50, fight: 50 });
    Match.prototype.see = function (header) {
        if (header.frame === 1) rounds.push({ times: [], result: null });
        rounds.at(-1).times.push(performance.now());
        seeFrame.call(this, header);
    };
    Referee.prototype.see = function (standing) {
        see.call(this, standing);
        if (rounds.length) rounds.at(-1).result = this.result;
    };
}"""
_REMATCH = """() => void setInterval(() => {
    if (["ready", "over"].includes(document.body.dataset.state)) document.querySelector("#begin").click();
}, 100)"""
_FIRST_FRAME = """() => new Promise((resolve, reject) => {
    const poll = setInterval(() => {
        const banner = document.querySelector("#banner").innerText;
        if (performance.now() > 60_000 || banner.includes("cannot")) reject(Error(banner));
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


def _key_events(
    seconds: int, rest: tuple[float, float], hold: tuple[float, float], keys: Sequence[Key] = tuple(Key), seed: int = 0
) -> list[tuple[float, int, str, bool]]:
    events = []
    for player in range(PLAYERS):
        random, now = np.random.default_rng(PLAYERS * seed + player), 0.0
        while now < seconds:
            code = _CODES[player][keys[int(random.integers(len(keys)))]]
            for down, wait in ((True, rest), (False, hold)):
                events.append((now := now + random.uniform(*wait), player, code, down))
    return sorted(events)


def _press(pages: Sequence[Page], events: list[tuple[float, int, str, bool]], done: Callable[[], bool]) -> None:
    """Each player's keys go to that player's page."""
    began = time.monotonic()
    for number, (moment, player, code, down) in enumerate(events):
        time.sleep(max(began + moment - time.monotonic(), 0))
        (pages[player].keyboard.down if down else pages[player].keyboard.up)(code)
        if number % 16 == 0 and done():
            break


def _play(page: Page, query: str, engine: Engine, events: list[tuple[float, int, str, bool]]) -> dict[str, object]:
    page.evaluate("(query) => history.replaceState(null, '', `?${query}`)", query)
    page.keyboard.press("Enter")
    page.wait_for_selector("[data-state=playing]")
    _press([page, page], events, lambda: False)
    mode = page.inner_text("#mode")
    page.click("#end")
    page.get_by_role("dialog").get_by_role("button", name="End match").click()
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


def measure(page: Page, engine: Engine, link: str, asked: list[Path], seconds: int) -> dict[str, object]:
    page.goto(link)
    results = {"first_frame_ms": page.evaluate(_FIRST_FRAME)}
    results["fetched_mb"] = sum(path.stat().st_size for path in asked) / 1e6
    time.sleep(_SETTLING_SECONDS)
    page.get_by_role("button", name="two players").click()
    page.evaluate(_WATCH)
    calm = _key_events(seconds, REST_SECONDS, HOLD_SECONDS)
    mashing = _key_events(seconds, _MASHING_SECONDS, _MASHING_SECONDS)
    for name, query, events in (("default", "", calm), ("mashing", "", mashing), ("plain", "chunks=plain", calm)):
        results[name] = _play(page, query, engine, events)
    page.goto(f"{link}icon.svg")
    held = cancel_opposites(np.random.default_rng(0).random((2 * _COMPARED_CHUNKS, PLAYERS, len(Key))) < 0.2)
    levels = levels_apart(page, engine, held.repeat(CHUNK_FRAMES // 2, axis=0).reshape(-1, CHUNK_FRAMES, *ROW))
    results["chunk_ms"] = page.evaluate("engine.cost")
    return {**results, "chunks_by_levels_apart": {level: levels.count(level) for level in sorted(set(levels))}}


def measure_online(pages: Sequence[Page], link: str, count: int) -> dict[str, object]:
    """Each side's own referee is asked for the winner, so the host's word does not make them agree."""
    pages[0].goto(link)

    def decided() -> int:
        return int(pages[1].evaluate("rounds.filter(({ result }) => result).length"))

    with closing(Relay(_DELAY_SECONDS, _LOSS)) as relay:
        relay.connect(pages[0], pages[1], link, _REPLY_SECONDS)
        for page in pages:
            page.set_viewport_size(_WINDOW)
            page.evaluate(_WATCH_ROUNDS)
        pages[0].evaluate(_REMATCH)
        while (before := decided()) < count:
            # They walk into each other, and mash.
            for page, code in zip(pages, ("KeyD", "KeyA"), strict=True):
                page.keyboard.down(code)
            events = _key_events(70, _MASHING_SECONDS, _MASHING_SECONDS, ATTACK_KEYS, before)
            _press(pages, events, lambda: decided() > before)
            if decided() == before:
                raise TimeoutError(f"A round did not end: {pages[0].inner_text('#stage')}")
            for page, codes in zip(pages, _CODES, strict=True):
                for key in ATTACK_KEYS:
                    page.keyboard.up(codes[key])
        until(pages[0], "(count) => rounds[count - 1]?.result", count)
        sides = [page.evaluate("rounds")[:count] for page in pages]
    pairs = list(zip(*sides, strict=True))
    gaps = [np.concatenate([np.diff(each["times"]) for each in side]) for side in sides]
    return {
        "rounds": count,
        "same_winner_and_last_frame": sum(one["result"] == other["result"] for one, other in pairs),
        "disagreements": [(one["result"], other["result"]) for one, other in pairs if one["result"] != other["result"]],
        "won_by_host": sum(each["result"]["winner"] == 0 for each in sides[0]),
        "frames_per_second": [1000 / each.mean() for each in gaps],
        "gap_p99_ms": [np.percentile(each, 99) for each in gaps],
        "seconds": gaps[0].sum() / 1000,
        "packets": relay.packets,
        "dropped": relay.dropped,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", nargs="?", default="tournament")
    parser.add_argument("--seconds", type=int, default=60, help="how long each of three matches lasts")
    parser.add_argument("--online", type=int, metavar="ROUNDS", help="play this many between two browsers instead")
    parser.add_argument("--guest", choices=BROWSERS, default="chromium")
    options = parser.parse_args()
    loaded = Engine.load(options.engine, backend="onnx")
    with ExitStack() as stack:
        export_web(loaded.bundle, Forbidden(), site := Path(stack.enter_context(TemporaryDirectory())))
        (address, files), driver = stack.enter_context(hosting(site)), stack.enter_context(sync_playwright())
        open_page = stack.enter_context(launch(driver, "chromium"))
        if options.online:
            both = [open_page(), stack.enter_context(launch(driver, options.guest))()]
            found = measure_online(both, address, options.online)
        else:
            found = measure(
                open_page(reduced_motion="no-preference"),
                loaded,
                address,
                files,
                options.seconds,
            )
    print_json({**found, "load": os.getloadavg()[0]})
