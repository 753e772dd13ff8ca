"""The exported folder in both browsers, from a host that only serves files, under a sub-path."""

import json
import os
import shutil
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from safetensors.numpy import save

from wantofight import Engine
from wantofight.episodes.forbidden import Forbidden
from wantofight.episodes.keys import Key
from wantofight.episodes.trace import read_trace
from wantofight.models.engine import play_trace
from wantofight.ops.browsers import BROWSERS, Relay, hosting, shows, until
from wantofight.ops.web_benchmark import levels_apart
from wantofight.play.computer import seeing
from wantofight.play.web import export_web
from wantofight.policy.corpus import to_chords

from .acts import answer, fight, frames, hurry, in_both, push, reach, two_players, visit

PICTURE = """() => {
    const canvas = document.querySelector("#generated canvas");
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return [Number(document.querySelector("#stage").dataset.frame), data.join()];
}"""
# As a frame on another site is.
REFUSED = """
    const refuse = () => { throw new DOMException("refused", "SecurityError"); };
    for (const name of ["localStorage", "sessionStorage"]) Object.defineProperty(window, name, { get: refuse });
    navigator.getGamepads = refuse;
"""
OPPONENT = """async ([frames, difficulty]) => {
    const { computerPlayer } = await import(await relabelled(new URL("local/computer.js", location).href));
    const choose = computerPlayer(engine, [2, 5], 7, difficulty), chords = [];
    for (const frame of frames) chords.push(...await choose(Uint8Array.fromHex(frame)));
    return chords;
}"""
CATCH_ENGINE = """async () => {
    const { Engine } = await import(await relabelled(new URL("local/engine.js", location).href));
    const { draw } = Engine.prototype;
    Engine.prototype.draw = function (...given) { return draw.apply((window.engine = this), given); };
}"""


@pytest.fixture(scope="module")
def exported(tmp_path_factory, engine, add_opponent, add_reader):
    """Its reward reader sees 2P knocked out in every frame."""
    folder = tmp_path_factory.mktemp("exported")
    opponent = add_opponent(bundle := shutil.copytree(engine.bundle.folder, folder / "bundle"))
    add_reader(bundle)
    export_web(Engine.load(bundle).bundle, Forbidden(), folder / "site")
    return SimpleNamespace(folder=folder / "site", opponent=opponent)


@pytest.fixture
def site(stack, exported, tmp_path_factory):
    """Hosts a copy, whose `files` are replaced, or removed by None, and whose cast.json has the `changes`."""

    def host(label=None, files=(), **changes):
        root = tmp_path_factory.mktemp("host")
        folder = shutil.copytree(exported.folder, root / "some/game", copy_function=os.link)
        cast = json.dumps(json.loads((folder / "cast.json").read_text()) | changes).encode()
        for pattern, data in {"cast.json": cast, **dict(files)}.items():
            (path,) = folder.glob(pattern)
            path.unlink()
            if data is not None:
                path.write_bytes(data)
        link, asked = stack.enter_context(hosting(root, label))
        return SimpleNamespace(folder=folder, link=f"{link}some/game/", asked=asked)

    return host


def saved(page, folder, count=1):
    """Each round's start and keys. Playwright gets no download from Firefox, so the link is read instead."""
    files = page.evaluate(
        """(count) => new Promise((resolve) => {
            const files = [], address = URL.createObjectURL;
            let content;
            URL.createObjectURL = (blob) => address((content = blob));
            HTMLAnchorElement.prototype.click = function () {
                if (files.push(Promise.all([this.download, content.text()])) === count) resolve(Promise.all(files));
            };
            document.querySelector("#save").click();
        })""",
        count,
    )
    for name, text in files:
        (folder / name).write_text(text)
    return [(int(Path(name).stem.rpartition("-")[2]), read_trace(folder / name)) for name, _ in files]


@in_both
def test_with_no_storage_and_every_file_mislabelled_it_plays_as_python_does(page, site, exported, engine, tmp_path):
    host = site("text/plain", referee=None)
    page.add_init_script(REFUSED)
    visit(page, f"{host.link}?runtime=wasm")
    assert page.evaluate("getComputedStyle(document.body).display") == "grid"
    shows(page, "#title", "on WebAssembly")
    page.evaluate(CATCH_ENGINE)
    two_players(page)
    fight(page)
    for code in ("KeyR", "ArrowLeft", "KeyS", "KeyL"):
        page.keyboard.press(code)
    page.keyboard.down("KeyD")
    shows(page, "#delay", "ms")
    frames(page, 32)
    page.keyboard.press("Escape")
    reach(page, "paused")
    number, pixels = page.evaluate(PICTURE)
    ((start, keys),) = saved(page, tmp_path)
    assert np.argwhere(keys.any(axis=0)).tolist() == [
        *([0, key] for key in (Key.CROUCH, Key.RIGHT, Key.LIGHT_PUNCH)),
        *([1, key] for key in (Key.LEFT, Key.HEAVY_KICK)),
    ]
    expected = list(play_trace(engine, engine.starts[start], keys, 0))[number]
    assert np.abs(np.array(pixels.split(","), int).reshape(*expected.shape[:2], 4)[..., :3] - expected).max() <= 2

    names, pictures = list(engine.bundle.cast.portraits), [start.frame for start in engine.starts] * 2
    for difficulty in ("easy", "hard"):
        computer = seeing(exported.opponent.seat(names[2], names[5], 7), difficulty, 7)
        chords = to_chords(np.array([computer(picture) for picture in pictures for _ in range(8)]))
        assert page.evaluate(OPPONENT, [[each.tobytes().hex() for each in pictures], difficulty]) == chords.tolist()
        assert chords.reshape(-1, 8).any(axis=1).all() == (difficulty == "hard")
    page.keyboard.up("KeyD")
    push(page, "hard")
    answer(page, "End match")
    fight(page)
    frames(page, 24)
    pressed = np.argwhere(saved(page, tmp_path)[0][1].any(axis=0)).tolist()
    assert pressed == [[1, key] for key in (Key.CROUCH, Key.RIGHT, Key.LIGHT_KICK, Key.HEAVY_KICK)]
    requests = page.evaluate("performance.getEntriesByType('resource').map(({ name }) => name)")
    assert all(url.startswith((host.link, "blob:")) for url in requests) and all(map(Path.is_file, host.asked))


@in_both
def test_every_failure_to_start_names_its_cause(page, site):
    for files, cause in (
        ({"local/keys.js": None}, "keys.js could not be fetched: the host answered 404"),
        ({"cast.json": None}, "cast.json could not be fetched: the host answered 404"),
        ({"cast.json": b"<html>"}, "not JSON"),
        ({"boot.js": None}, "scripts are turned off"),
        ({"*/wasm.wasm.gz.bin": None}, "wasm.wasm.gz.bin could not be fetched: the host answered 404"),
    ):
        page.goto((host := site(files=files)).link)
        shows(page, "#banner", cause)
        shows(page, "#begin:disabled", "")
    for lacking, cause in (("WebAssembly", "WebAssembly turned off"), ("DecompressionStream", "too old")):
        page.add_init_script(f"delete window.{lacking}")
        page.reload()
        shows(page, "#banner", cause)
    page.goto((host.folder / "index.html").as_uri())
    shows(page, "#banner", "needs a web server")


def test_the_tournament_is_within_two_levels_of_python_and_under_30_mb(open_page, stack, tmp_path, random_keys):
    export_web((engine := Engine.load("tournament")).bundle, Forbidden(), tmp_path)
    link, _ = stack.enter_context(hosting(tmp_path))
    for page in map(open_page, BROWSERS):
        page.goto(f"{link}icon.svg")
        assert max(levels_apart(page, engine, random_keys(2, 2).repeat(4, axis=1))) <= 2
    # A visitor fetches only a few of the starts.
    assert sum(path.stat().st_size for path in tmp_path.rglob("*") if path.parent.name != "starts") < 30e6


def test_two_browsers_play_the_same_keys_on_a_bad_network_and_the_host_s_result_counts(
    open_page, site, reader_weights, stack, tmp_path
):
    """The guest's reward reader sees the other player knocked out."""
    relay = stack.enter_context(closing(Relay(0.1, 0.02)))
    other_reader = {"*/reader.safetensors*": save(reader_weights(0))}
    pages = host, guest = [open_page(name) for name in BROWSERS]
    visit(host, f"{site().link}?runtime=wasm")
    host.click("#invite")
    own = until(host, "() => document.querySelector('#outgoing').value")
    for text, cause in ((own[:-40], "not a whole invitation"), (own, "your own invitation")):
        host.fill("#incoming", text)
        shows(host, "#invitation [role=status]", cause)
    push(host, "Cancel")

    relay.connect(host, guest, f"{site(files=other_reader).link}?runtime=wasm")
    for page in pages:
        hurry(page)
    other = "aside.side-1 .roster button[aria-pressed=false]:enabled"
    name = guest.evaluate("(other) => document.querySelector(other).title", other)
    guest.click(other)
    shows(host, "aside.side-1 .name", [name])
    host.keyboard.down("KeyR")
    guest.keyboard.down("KeyS")
    guest.keyboard.press("Enter")
    for page, title in zip(pages, ("You win!", "You lose"), strict=True):
        shows(page, "#banner strong", title)
    shows(guest, "#notice", "drew this round differently")
    for (start, keys), (same_start, same_keys) in zip(*(saved(page, tmp_path, 2) for page in pages), strict=True):
        assert start == same_start and np.array_equal(keys[:16], same_keys[:16])
        assert np.argwhere(keys[15]).tolist() == [[0, Key.LIGHT_PUNCH], [1, Key.CROUCH]]

    hurry(host, 10**6)
    host.click("#begin")
    shows(guest, "#begin", "Pause")
    guest.keyboard.press("Escape")
    reach(host, "paused")
    relay.loss = 1
    shows(host, "#banner", "connection to the other player was lost")
    shows(host, "#invite", "Invite a friend")
