"""The engines that a server offers. Each has its own copy of the routes, and is loaded when it is first asked for."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from starlette.responses import PlainTextResponse
from starlette.status import HTTP_409_CONFLICT
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from ..episodes.errors import WanToFightError
from .environments import Environment


@dataclass(frozen=True)
class Menu:
    first: str
    """The name of the engine that the server opens on."""
    others: Mapping[str, Callable[[], Environment]]

    def path(self, name: str) -> str:
        return f"/engines/{name}/"

    def seen_from(self, current: str) -> list[dict[str, object]]:
        names = [self.first, *self.others] if self.others else []
        return [{"name": name, "path": self.path(name), "current": name == current} for name in names]


class OnDemand:
    def __init__(self, make: Callable[[], ASGIApp]) -> None:
        self._make, self._one_at_a_time = make, asyncio.Lock()
        self._app: ASGIApp | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (await self._made(scope))(scope, receive, send)

    async def _made(self, scope: Scope) -> ASGIApp:
        try:
            async with self._one_at_a_time:
                self._app = self._app or await asyncio.to_thread(self._make)
        except (WanToFightError, OSError) as error:
            return (
                WebSocketClose() if scope["type"] == "websocket" else PlainTextResponse(str(error), HTTP_409_CONFLICT)
            )
        return self._app
