"""The guard, in process: no request here leaves the test."""

import pytest
from fastapi import WebSocketDisconnect
from fastapi.testclient import TestClient

from wantofight.play.access import Access
from wantofight.play.app import make_app


def browser(environment, access, host="127.0.0.1:8097"):
    return TestClient(make_app(environment, access), f"http://{host}")


def admitted(client, **headers):
    """Whether the page is served, and whether its WebSocket opens."""
    try:
        with client.websocket_connect(str(client.base_url.copy_with(scheme="ws", path="/match")), headers=headers):
            opened = True
    except WebSocketDisconnect:
        opened = False
    return client.get("/cast.json", headers=headers).is_success, opened


@pytest.mark.parametrize("host", ["127.0.0.1:8097", "localhost:9000", "[::1]:8097"])
def test_loopback_needs_no_token_on_any_port_that_a_tunnel_gives(environment, host):
    client = browser(environment, Access.for_host("127.0.0.1"))
    assert admitted(client, host=host, origin=f"http://{host}") == (True, True)


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "stranger.example:8097"},
        {"host": "localhost.stranger.example"},
        {"host": "[broken"},
        {"origin": "http://stranger.example"},
        {"origin": "http://127.0.0.1:9999"},
        {"origin": "null"},
    ],
    ids=str,
)
def test_a_foreign_host_or_origin_is_refused(environment, headers):
    assert admitted(browser(environment, Access.for_host("127.0.0.1")), **headers) == (False, False)


@pytest.mark.parametrize("host", ["0.0.0.0", "192.0.2.7"])
def test_beyond_loopback_only_the_links_token_admits(environment, host):
    access = Access.for_host(host)
    client = browser(environment, access, "192.0.2.7:8097")
    assert access.link(8097).endswith(f":8097/?token={access.token}")
    assert client.get("/", params={"token": "wrong é"}).status_code == 403
    assert admitted(client) == (False, False)
    page = client.get("/", params={"token": access.token})
    assert (page.status_code, page.url.query) == (200, b"")
    assert admitted(client) == (True, True)
    assert admitted(client, host="stranger.example") == (False, False)
