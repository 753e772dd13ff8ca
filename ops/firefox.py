"""Drives Debian's Firefox over WebDriver BiDi, with as much of Playwright's `Page` as the page's tests need.

Playwright itself sends a command that Firefox ESR does not have, and Debian has no geckodriver.
"""

import json
import re
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from playwright.sync_api import Error
from websockets.sync.client import ClientConnection, connect

_PATIENCE = 120
_PREFERENCES = {
    "network.dns.disabled": True,
    "media.peerconnection.ice.loopback": True,
    "media.peerconnection.ice.obfuscate_host_addresses": False,
    # WebRTC is offered the loopback address only on a page that may use these.
    "permissions.default.camera": 1,
    "permissions.default.microphone": 1,
    "ui.prefersReducedMotion": 1,
    # Each of these starts processes that no page here needs.
    "dom.ipc.processPrelaunch.enabled": False,
    "fission.autostart": False,
    "browser.newtab.preload": False,
    "extensions.webextensions.remote": False,
}
_KEYS = {"Enter": "\ue006", "Escape": "\ue00c", "Space": " "}
_KEYS |= {f"Arrow{way}": chr(0xE012 + index) for index, way in enumerate(("Left", "Up", "Right", "Down"))}
_MIDDLE = """async ([selector, text]) => {
    const fits = (each) => each.checkVisibility() && !each.disabled && (text ?? each.textContent) === each.textContent;
    let element;
    while (!(element = [...document.querySelectorAll(selector)].find(fits))) await new Promise(requestAnimationFrame);
    element.scrollIntoView({ block: "nearest" });
    const { x, y, width, height } = element.getBoundingClientRect();
    return { x: Math.round(x + width / 2), y: Math.round(y + height / 2) };
}"""
_FILL = """([selector, value]) => {
    Object.assign(document.querySelector(selector), { value }).dispatchEvent(new Event("input"));
}"""


class Firefox:
    def __init__(self, socket: ClientConnection) -> None:
        self._socket, self._numbers = socket, count()
        self.on_error: Callable[[str], None] = print
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded"])

    def send(self, method: str, **params: object) -> Any:
        self._socket.send(json.dumps({"id": (number := next(self._numbers)), "method": method, "params": params}))
        while (reply := json.loads(self._socket.recv(_PATIENCE))).get("id") != number:
            # The browser's own warnings come the same way.
            if (entry := reply.get("params", {})).get("type") == "javascript" and re.match(r"\w*Error", entry["text"]):
                self.on_error(entry["text"])
        if reply["type"] == "error":
            raise Error(f"{method}: {reply['message']}")
        return reply["result"]


class Context:
    """Its pages share their storage with no other's."""

    def __init__(self, browser: Firefox) -> None:
        self.browser, self.id = browser, browser.send("browser.createUserContext")["userContext"]
        self.pages: list[Page] = []

    def new_page(self) -> "Page":
        self.pages.append(page := Page(self))
        return page


class Page:
    def __init__(self, context: Context) -> None:
        self.context, self.keyboard, self._send = context, self, context.browser.send
        self._id = self._send("browsingContext.create", type="tab", userContext=context.id)["context"]

    def on(self, event: str, handler: Callable[[str], None]) -> None:
        assert event == "pageerror"
        self.context.browser.on_error = handler

    def add_init_script(self, script: str) -> None:
        self._send("script.addPreloadScript", functionDeclaration=f"() => {{{script}}}", contexts=[self._id])

    def goto(self, url: str) -> None:
        self._send("browsingContext.navigate", context=self._id, url=url, wait="complete")

    def reload(self) -> None:
        self._send("browsingContext.reload", context=self._id, wait="complete")

    def bring_to_front(self) -> None:
        self._send("browsingContext.activate", context=self._id)

    def close(self) -> None:
        if self in self.context.pages:
            self.context.pages.remove(self)
            self._send("browsingContext.close", context=self._id)

    def set_viewport_size(self, size: Mapping[str, int]) -> None:
        self._send("browsingContext.setViewport", context=self._id, viewport=size)

    def evaluate(self, expression: str, argument: object = None) -> Any:
        function = f"""async (argument) => {{
            const given = ({expression});
            return JSON.stringify(await (typeof given === "function" ? given(JSON.parse(argument)) : given));
        }}"""
        reply = self._send(
            "script.callFunction",
            functionDeclaration=function,
            arguments=[{"type": "string", "value": json.dumps(argument)}],
            target={"context": self._id},
            awaitPromise=True,
        )
        if reply["type"] == "exception":
            raise Error(reply["exceptionDetails"]["text"])
        return json.loads(reply["result"].get("value", "null"))

    def click(self, selector: str) -> None:
        """The selector is CSS, and may end in Playwright's `:text-is("...")`."""
        css, _, text = selector.removesuffix('")').partition(':text-is("')
        move = {"type": "pointerMove", **self.evaluate(_MIDDLE, [css, text or None])}
        self._act("pointer", move, {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0})

    def fill(self, selector: str, value: str) -> None:
        self.evaluate(_FILL, [selector, value])

    def down(self, code: str) -> None:
        self._key("keyDown", code)

    def up(self, code: str) -> None:
        self._key("keyUp", code)

    def press(self, code: str) -> None:
        self.down(code)
        self.up(code)

    def _key(self, kind: str, code: str) -> None:
        self._act("key", {"type": kind, "value": _KEYS.get(code) or code.removeprefix("Key").lower()})

    def _act(self, kind: str, *actions: object) -> None:
        self._send("input.performActions", context=self._id, actions=[{"type": kind, "id": kind, "actions": actions}])


@contextmanager
def running(program: str) -> Iterator[Firefox]:
    with TemporaryDirectory() as profile, (log := Path(profile, "log")).open("w") as output:
        lines = [f"user_pref({json.dumps(name)}, {json.dumps(value)});" for name, value in _PREFERENCES.items()]
        Path(profile, "user.js").write_text("\n".join(lines))
        command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port=0"]
        with subprocess.Popen(command, stdout=output, stderr=output) as process:
            try:
                deadline = time.monotonic() + _PATIENCE
                while not (found := re.search(r"listening on (ws://\S+)\n", log.read_text())):
                    if process.poll() is not None or time.monotonic() > deadline:
                        raise Error(f"Firefox did not start: {log.read_text()}")
                    time.sleep(0.1)
                with connect(
                    f"{found[1]}/session", proxy=None, max_size=None, open_timeout=_PATIENCE, ping_interval=None
                ) as socket:
                    yield Firefox(socket)
            finally:
                process.terminate()
