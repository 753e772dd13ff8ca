"""Runs the app under uvicorn, in the foreground or in a thread."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import uvicorn

from ..episodes.errors import WanToFightError
from .access import Access
from .app import make_app
from .environments import Environment
from .menu import Menu
from .protocol import MESSAGE_BYTES

_SHUTDOWN_SECONDS = 10


def _prepare(
    environment: Environment, host: str, port: int, menu: Menu | None
) -> tuple[uvicorn.Server, socket.socket, str]:
    """The socket already listens, so the link works as soon as it is known."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise WanToFightError(f"Cannot listen on {host}, port {port}: {error}. Try another --port or --host.") from None
    # Accepted connections inherit this. Without it a frame can wait 40 ms for the one before to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    access = Access.for_host(host)
    config = uvicorn.Config(
        make_app(environment, access, menu),
        log_level="warning",
        ws_max_size=MESSAGE_BYTES,
        ws_per_message_deflate=False,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    return uvicorn.Server(config), listener, access.link(listener.getsockname()[1])


def serve(environment: Environment, host: str, port: int, menu: Menu | None = None) -> None:
    """Until Ctrl-C."""
    server, listener, link = _prepare(environment, host, port, menu)
    print(f"Open {link}\nCtrl-C stops the server.", flush=True)
    with suppress(KeyboardInterrupt):
        server.run([listener])


@contextmanager
def serving(environment: Environment, port: int = 0, menu: Menu | None = None) -> Iterator[str]:
    """A server on loopback, by default on a free port. Gives its link."""
    server, listener, link = _prepare(environment, "127.0.0.1", port, menu)
    thread = threading.Thread(target=server.run, args=([listener],))
    thread.start()
    try:
        yield link
    finally:
        server.should_exit = True
        thread.join()
