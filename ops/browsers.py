"""What the web benchmark and the page's tests share: a static host, two browsers, and a slow network between them.

All of it stays on loopback.
"""

import base64
import json
import os
import random
import re
import select
import shutil
import socket
import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from playwright.sync_api import Error, Page, Playwright

from wantofight.ops import firefox

BROWSERS = ("chromium", "firefox")
_LOOPBACK = "127.0.0.1"
_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
_PATIENCE = 60


@contextmanager
def launch(playwright: Playwright, name: str, environment: Mapping[str, str] | None = None) -> Iterator[Any]:
    """Gives a function that opens a page with storage of its own. Its visitor asks for less motion, so sees no demo."""
    program = "firefox-esr" if name == "firefox" else name
    if (path := shutil.which(program)) is None:
        raise FileNotFoundError(f"{program} is not installed. `make system-packages` installs it.")
    if name == "firefox":
        with firefox.running(path) as running:
            yield lambda: firefox.Context(running).new_page()
        return
    flags = [*_FLAGS, "--allow-loopback-in-peer-connection"]
    variables: dict[str, Any] = {**os.environ, **(environment or {})}
    with closing(playwright.chromium.launch(executable_path=path, args=flags, env=variables)) as browser:

        def open_page(**options: Any) -> Page:
            # Chromium offers WebRTC the loopback address only on a page that may use the microphone.
            usual = {"permissions": ["microphone"], "reduced_motion": "reduce"}
            context = browser.new_context(**{**usual, **options})
            context.set_default_timeout(1000 * _PATIENCE)
            return context.new_page()

        yield open_page


def until(page: Page, condition: str, argument: object = None) -> Any:
    """Waits, even across a reload, for the JavaScript function `condition` to give something true, and returns it."""
    script = f"""async (argument) => {{
        for (let turn = 0, found; turn < 200; turn++) {{
            if ((found = ({condition})(argument))) return found;
            await new Promise((wake) => setTimeout(wake, 10));
        }}
    }}"""
    deadline, problem = time.monotonic() + _PATIENCE, None
    while time.monotonic() < deadline:
        try:
            if found := page.evaluate(script, argument):
                return found
        except Error as error:
            problem = error
            time.sleep(0.1)
    raise TimeoutError(
        f"{argument}: {page.evaluate('document.body.dataset.state + document.body.innerText')}"
    ) from problem


def shows(page: Page, selector: str, text: str | list[str]) -> None:
    """Waits until an element holds `text`, or, for a list, until the elements have just those texts."""
    condition = """([selector, text]) => {
        const texts = [...document.querySelectorAll(selector)].map(({ textContent }) => textContent);
        return text.map ? JSON.stringify(texts) === JSON.stringify(text) : texts.some((each) => each.includes(text));
    }"""
    until(page, condition, [selector, text])


@contextmanager
def hosting(folder: Path, label: str | None = None) -> Iterator[tuple[str, list[Path]]]:
    """A static host that compresses nothing. Gives its link, and the files that it is asked for.

    With a `label`, that is the Content-Type of every file but a page.
    """
    asked: list[Path] = []

    class Handler(SimpleHTTPRequestHandler):
        def guess_type(self, path: Any) -> str:
            return label if label and not path.endswith(".html") else super().guess_type(path)

        def log_message(self, *_: Any) -> None:
            path = Path(self.translate_path(self.path))
            asked.append(path / "index.html" if path.is_dir() else path)

    with ThreadingHTTPServer((_LOOPBACK, 0), partial(Handler, directory=str(folder))) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield f"http://{_LOOPBACK}:{server.server_port}/", asked
        finally:
            server.shutdown()


class Relay:
    """Carries two browsers' UDP packets. Each takes `delay` seconds, and the share `loss` of them is dropped."""

    def __init__(self, delay: float, loss: float) -> None:
        self.delay, self.loss, self.packets, self.dropped = delay, loss, 0, 0
        # Each socket stands for one browser, whose own port is in `_ports`.
        self._sockets = [socket.socket(type=socket.SOCK_DGRAM) for _ in range(2)]
        self._ports: dict[int, int] = {}
        for each in self._sockets:
            each.bind((_LOOPBACK, 0))
        self._closed, self._thread = False, threading.Thread(target=self._carry)
        self._thread.start()

    def connect(self, host: Page, guest: Page, link: str, wait: float = 0) -> None:
        """As two people do it, who take `wait` seconds to pass the reply. The guest gets the game at `link`."""
        host.click("#invite")
        guest.goto(f"{link}#join={self._rerouted(host, 0)}")
        guest.click("#join")
        reply = self._rerouted(guest, 1)
        time.sleep(wait)
        host.fill("#incoming", reply)
        for page in (host, guest):
            shows(page, "#invite", "Leave")

    def close(self) -> None:
        self._closed = True
        self._thread.join()
        for each in self._sockets:
            each.close()

    def _rerouted(self, page: Page, side: int) -> str:
        """What the page says to send, with this relay as its only address."""
        *_, code = until(page, "() => document.querySelector('#outgoing').value").rpartition("#join=")
        content = json.loads(base64.urlsafe_b64decode(code + "=="))
        ((start, port),) = re.findall(rf"(?i)(a=candidate:\S+ 1 udp \d+ {_LOOPBACK} )(\d+)", content["sdp"])
        self._ports[side] = int(port)
        others = re.sub(r"a=(candidate:|end-of-candidates).*\n", "", content["sdp"])
        content["sdp"] = f"{others}{start}{self._sockets[side].getsockname()[1]} typ host\r\n"
        return base64.urlsafe_b64encode(json.dumps(content).encode()).decode()

    def _carry(self) -> None:
        chance, travelling = random.Random(0), deque[tuple[float, int, bytes]]()
        while not self._closed:
            wait = max(travelling[0][0] - time.monotonic(), 0) if travelling else 0.05
            for ready in select.select(self._sockets, [], [], wait)[0]:
                (packet, sender), side = ready.recvfrom(65536), self._sockets.index(ready)
                if sender == (_LOOPBACK, self._ports.get(1 - side)):
                    self.packets += 1
                    if chance.random() < self.loss:
                        self.dropped += 1
                    else:
                        travelling.append((time.monotonic() + self.delay, side, packet))
            while travelling and travelling[0][0] <= time.monotonic():
                _, side, packet = travelling.popleft()
                self._sockets[1 - side].sendto(packet, (_LOOPBACK, self._ports[side]))
