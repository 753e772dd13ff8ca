import os
import struct
import subprocess
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import Error, sync_playwright

from wantofight.flows.live import recording_environment
from wantofight.flows.workspace.workspace import Workspace
from wantofight.ops.browsers import launch
from wantofight.play.server import serving

# `window.unanswered` holds the key events that no frame has followed yet.
UNANSWERED = """
    window.unanswered = new Set();
    window.WebSocket = class extends WebSocket {
        constructor(address) {
            super(address);
            this.addEventListener("message", ({ data }) => {
                if (typeof data === "string") return;
                const header = data.slice(4, 4 + new DataView(data).getUint32(0));
                JSON.parse(new TextDecoder().decode(header)).events.forEach((number) => unanswered.delete(number));
            });
        }
        send(text) {
            const { type, number } = JSON.parse(text);
            if (type === "key") unanswered.add(number);
            super.send(text);
        }
    };
"""


@pytest.fixture(scope="package")
def gamepad(tmp_path_factory):
    """A pad as Linux shows it: `button` and `axis` write the joystick driver's events."""
    folder = tmp_path_factory.mktemp("gamepad")
    library, source = folder / "gamepad.so", Path(__file__).with_name("gamepad.c")
    subprocess.run(["gcc", "-shared", "-fPIC", source, "-o", library], check=True)
    os.mkfifo(folder / "events")
    with (folder / "events").open("r+b", buffering=0) as events:
        yield SimpleNamespace(
            environment={"LD_PRELOAD": str(library), "GAMEPAD": events.name},
            button=lambda number, down: events.write(struct.pack("IhBB", 0, down, 1, number)),
            axis=lambda number, tilt: events.write(struct.pack("IhBB", 0, 32767 * tilt, 2, number)),
        )


@pytest.fixture(scope="package")
def browsers(gamepad):
    """Opens a page in the browser of that name. Pages share a window, which costs as much as most tests do."""
    with sync_playwright() as playwright, ExitStack() as stack:
        opener = cache(lambda name: stack.enter_context(launch(playwright, name, gamepad.environment)))
        shared = cache(lambda name: opener(name)().context)
        yield lambda name, **options: opener(name)(**options) if options else shared(name).new_page()


@pytest.fixture
def recording(stack, tmp_path, few_starts):
    """Serves `record` in the workspace `tmp_path`. `stop` takes the server down."""
    # Before a test puts its game file there.
    Workspace.prepare(tmp_path)

    def serve(game=None):
        environment = stack.enter_context(recording_environment(Workspace.prepare(tmp_path, game=game)))
        server = stack.enter_context(ExitStack())
        return SimpleNamespace(
            environment=environment, link=server.enter_context(serving(environment)), stop=server.close
        )

    return serve


@pytest.fixture
def open_page(browsers):
    pages, errors = [], []

    def open_one(name="chromium", **options):
        pages.append(page := browsers(name, **options))
        page.on("pageerror", lambda error: errors.append(error))
        page.add_init_script(UNANSWERED)
        return page

    yield open_one
    for page in pages:
        # Another test's server may get the same port. Some pages are closed by now, or have no storage.
        with suppress(Error):
            page.evaluate("localStorage.clear()")
        # The first keeps the window open, and a test may have opened others.
        for each in {page, *page.context.pages[1:]}:
            each.close()
    assert errors == []


@pytest.fixture
def page(request, open_page):
    return open_page(getattr(request, "param", "chromium"))


@pytest.fixture(autouse=True)
def every_frame(monkeypatch):
    """However far a loaded browser falls behind, it is sent the frames that answer its keys."""
    monkeypatch.setattr("wantofight.play.connection.UNSEEN_FRAMES", 10**6)
