"""The exported folder in Chromium, from a host that only serves files, under a sub-path."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from playwright.sync_api import expect

from wantofight import Engine
from wantofight.episodes.forbidden import Forbidden
from wantofight.episodes.keys import Key
from wantofight.episodes.trace import read_trace
from wantofight.flows.tracking.engines import SHIPPED_ENGINES
from wantofight.models.engine import play_trace
from wantofight.ops.web_benchmark import hosting, levels_apart
from wantofight.play.web import export_web
from wantofight.policy.corpus import to_chords

from .acts import fight, frames, reach, until, visit

PICTURE = """() => {
    const canvas = document.querySelector("#generated canvas");
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return [Number(document.querySelector("#stage").dataset.frame), data.join()];
}"""


@pytest.fixture
def export(stack, tmp_path):
    def host(engine):
        export_web(engine.bundle, Forbidden(), folder := tmp_path / "host/some/game")
        link, asked = stack.enter_context(hosting(tmp_path / "host"))
        return SimpleNamespace(folder=folder, link=f"{link}some/game/", asked=asked)

    return host


def saved(page):
    """The start's number, and the keys."""
    with page.expect_download() as download:
        page.click("#save")
    path = download.value.path()
    name = download.value.suggested_filename
    return int(name.removeprefix("keys-start-").removesuffix(".csv")), read_trace(path.rename(path.with_name(name)))


def test_two_people_fight_with_no_server_and_python_draws_the_same_from_their_keys(page, export, engine):
    site, requests = export(engine), []
    page.context.on("request", lambda request: requests.append(request.url))
    visit(page, site.link)
    expect(page.locator("#title")).to_contain_text("on WebAssembly")
    fight(page)
    for code in ("KeyU", "ArrowLeft", "KeyS", "Numpad5"):
        page.keyboard.press(code)
    page.keyboard.down("KeyD")
    expect(page.locator("#delay")).to_contain_text("ms")
    frames(page, 32)
    page.keyboard.press("Escape")
    reach(page, "paused")
    number, pixels = page.evaluate(PICTURE)
    start, keys = saved(page)
    assert np.argwhere(keys.any(axis=0)).tolist() == [
        *([0, key] for key in (Key.CROUCH, Key.RIGHT, Key.LIGHT_PUNCH)),
        *([1, key] for key in (Key.LEFT, Key.HEAVY_KICK)),
    ]
    expected = list(play_trace(engine, engine.starts[start], keys, 0))[number]
    assert np.abs(np.array(pixels.split(","), int).reshape(*expected.shape[:2], 4)[..., :3] - expected).max() <= 2

    page.keyboard.up("KeyD")
    page.click("#end")
    page.get_by_role("dialog").get_by_role("button", name="End match").click()
    page.locator("aside.side-1").get_by_label("Computer").check()
    fight(page)
    until(page, "() => document.querySelector('aside.side-1 .held')")
    assert saved(page)[1].any(axis=(0, 2)).tolist() == [False, True]
    assert all(url.startswith((site.link, "blob:")) for url in requests) and all(map(Path.is_file, site.asked))


@pytest.mark.parametrize("name", SHIPPED_ENGINES)
def test_a_shipped_engine_is_within_two_levels_of_python_and_under_30_mb(page, export, random_keys, name):
    site = export(engine := Engine.load(SHIPPED_ENGINES[name]))
    page.goto(f"{site.link}cast.json")
    assert max(levels_apart(page, engine, random_keys(4, 2).repeat(4, axis=1))) <= 2
    # A visitor fetches only a few of the starts.
    assert sum(path.stat().st_size for path in site.folder.rglob("*") if path.parent.name != "starts") < 30e6


def test_the_opponent_answers_a_frame_as_in_python_and_takes_the_computer_s_seat(page, export, bundle, add_opponent):
    opponent, engine = add_opponent(bundle), Engine.load(bundle)
    visit(page, export(engine).link)
    script = """async (frames) => {
        const { Engine } = await import("./local/engine.js");
        const { computerPlayer } = await import("./local/computer.js"), { begin } = Engine.prototype, chords = [];
        const engine = await new Promise((resolve) => {
            Engine.prototype.begin = function (start) {
                resolve(this);
                return begin.call(this, start);
            };
            document.querySelector("aside.side-0 input").click();
            document.querySelector("#begin").click();
        });
        const choose = computerPlayer(engine, [2, 5], 7);
        for (const frame of frames) chords.push(await choose(Uint8Array.fromHex(frame)));
        return chords;
    }"""
    names = list(engine.bundle.cast.portraits)
    seat, pictures = opponent.seat(names[2], names[5], 7), [start.frame for start in engine.starts] * 2
    expected = [to_chords(seat.keys(picture)).tolist() for picture in pictures]
    assert page.evaluate(script, [picture.tobytes().hex() for picture in pictures]) == expected
    frames(page, 24)
    pressed = saved(page)[1].any(axis=0)
    assert np.argwhere(pressed).tolist() == [
        [0, key] for key in (Key.CROUCH, Key.RIGHT, Key.LIGHT_KICK, Key.HEAVY_KICK)
    ]


def test_a_folder_with_a_file_missing_or_opened_from_disk_says_so(page, export, engine):
    site = export(engine)
    next(site.folder.glob("engine-*/chunk.onnx.gz.bin")).unlink()
    page.goto(site.link)
    expect(page.locator("#banner")).to_contain_text("chunk.onnx.gz.bin could not be fetched: the host answered 404")
    expect(page.locator("#begin")).to_be_disabled()
    page.goto((site.folder / "index.html").as_uri())
    expect(page.locator("#banner")).to_contain_text("needs a web server")
