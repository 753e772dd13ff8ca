"""Who may reach the server: only its own page, and beyond loopback only with the token from its link."""

import ipaddress
import secrets
import socket
from abc import ABC, abstractmethod
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from .protocol import MESSAGE_BYTES


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _is_loopback(host: str) -> bool:
    return host == "localhost" or ((address := _address(host)) is not None and address.is_loopback)


@dataclass(frozen=True)
class Access:
    host: str
    token: str | None

    @classmethod
    def for_host(cls, host: str) -> "Access":
        return cls(host.lower(), None if _is_loopback(host.lower()) else secrets.token_urlsafe(24))

    @property
    def _listens_everywhere(self) -> bool:
        return (address := _address(self.host)) is not None and address.is_unspecified

    def link(self, port: int) -> str:
        host = socket.gethostname() if self._listens_everywhere else self.host
        return f"http://{f'[{host}]' if ':' in host else host}:{port}/{f'?token={self.token}' if self.token else ''}"

    def is_own_host(self, header: str) -> bool:
        """Any port passes, since a tunnel changes it. A stranger's name does not, since it may be pointed here."""
        try:
            name = urlsplit(f"//{header}").hostname or ""
        except ValueError:
            return False
        ours = _address(name) is not None or name == socket.gethostname().lower()
        return _is_loopback(name) or name == self.host or (self._listens_everywhere and ours)

    def accepts(self, token: str) -> bool:
        return self.token is None or secrets.compare_digest(token.encode(), self.token.encode())


class Middleware(ABC):
    """For ASGI. A request that gets an answer here does not reach the app."""

    _app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = None if scope["type"] == "lifespan" else self._answer(HTTPConnection(scope))
        if answer is not None and scope["type"] == "websocket":
            await WebSocketClose()(scope, receive, send)
        else:
            await (answer or self._app)(scope, receive, send)

    @abstractmethod
    def _answer(self, request: HTTPConnection) -> Response | None: ...


class Guard(Middleware):
    """The link's token becomes a cookie, so that it leaves the address bar."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access
        # Browsers share cookies among a host's ports, so two servers need two names.
        self._cookie = f"wantofight-{secrets.token_hex(4)}"

    def _answer(self, request: HTTPConnection) -> Response | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if not self._access.is_own_host(host):
            return PlainTextResponse("This server does not answer to that host name.", 403)
        if origin not in (None, f"http://{host}", f"https://{host}"):
            return PlainTextResponse("This server answers only its own page.", 403)
        if "transfer-encoding" in request.headers or int(request.headers.get("content-length", 0)) > MESSAGE_BYTES:
            return PlainTextResponse(f"A request's body states its length, of at most {MESSAGE_BYTES} bytes.", 413)
        if self._access.accepts(request.cookies.get(self._cookie, "")):
            return None
        if not self._access.accepts(token := request.query_params.get("token", "")):
            return PlainTextResponse("Open the link that the server printed, with its token.", 403)
        response = RedirectResponse("/")
        response.set_cookie(self._cookie, token, httponly=True, samesite="lax")
        return response
