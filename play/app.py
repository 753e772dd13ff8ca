"""The routes: the page, what it shows, its WebSocket, saved matches and recorded rounds."""

import asyncio
import mimetypes
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from fastapi import APIRouter, FastAPI, HTTPException, Request, Response, WebSocket, status
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.background import BackgroundTask

from ..episodes.errors import WanToFightError
from ..episodes.frames import Frames
from .access import Access, Guard
from .connection import Connection
from .environments import Environment
from .menu import Menu, OnDemand
from .protocol import encode_picture
from .recorder import Recorder
from .session import Trace
from .setup_routes import setup_routes

MOST_MATCHES = 4
_KEPT_MATCHES, _LISTED_ROUNDS = 32, 100
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    # Another engine may be served from the same address tomorrow.
    "Cache-Control": "no-cache",
}


def make_app(environment: Environment, access: Access, menu: Menu | None = None) -> FastAPI:
    app, places, offered = FastAPI(openapi_url=None), asyncio.Semaphore(MOST_MATCHES), menu or Menu("", {})

    def load(name: str) -> FastAPI:
        return _page_app(offered.others[name](), places, offered.seen_from(name))

    @app.middleware("http")
    async def add_headers(request: Request, respond: Callable[[Request], Awaitable[Response]]) -> Response:
        response = await respond(request)
        response.headers.update(_HEADERS)
        return response

    for name in offered.others:
        app.mount(offered.path(name), OnDemand(partial(load, name)))
    first = _page_app(environment, places, offered.seen_from(offered.first))
    # A page may have been left open at the address of an engine that an earlier server offered.
    app.mount(offered.path("{name}"), first)
    app.mount("/", first)
    app.add_middleware(Guard, access=access)
    return app


def _page_app(environment: Environment, places: asyncio.Semaphore, engines: list[dict[str, object]]) -> FastAPI:
    app = FastAPI(openapi_url=None)
    traces: deque[Trace] = deque(maxlen=_KEPT_MATCHES)

    @app.exception_handler(WanToFightError)
    @app.exception_handler(OSError)
    def explain(request: Request, error: Exception) -> Response:
        return JSONResponse({"detail": str(error)}, status.HTTP_409_CONFLICT)

    @app.websocket("/match")
    async def match(socket: WebSocket) -> None:
        await socket.accept()
        if places.locked():
            await socket.close(status.WS_1013_TRY_AGAIN_LATER, f"{MOST_MATCHES} pages are open already. Close one.")
            return
        async with places:
            await Connection(socket, environment, traces.append).serve()

    app.include_router(_cast_routes(environment, engines))
    if environment.engine is not None:
        app.include_router(_replay_routes(environment, traces))
    if environment.recorder is not None:
        app.include_router(_round_routes(environment.recorder))
    if environment.setup is not None:
        app.include_router(setup_routes(environment, environment.setup))
    # Windows takes these from its registry, where any program may have changed them.
    for ending, kind in _TYPES.items():
        mimetypes.add_type(kind, ending)
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True))
    return app


def _png(picture: Frames) -> Response:
    return Response(encode_picture(picture, lossless=True), media_type="image/png")


def _cast_routes(environment: Environment, engines: list[dict[str, object]]) -> APIRouter:
    routes = APIRouter()

    def picture(pictures: Sequence[Frames], index: int) -> Response:
        if not 0 <= index < len(pictures):
            raise HTTPException(status.HTTP_404_NOT_FOUND)
        return _png(pictures[index])

    @routes.get("/cast.json")
    def describe() -> dict[str, object]:
        return {**environment.describe(), "engines": engines}

    @routes.get("/portraits/{index}.png")
    def portrait(index: int) -> Response:
        return picture(list(environment.cast.portraits.values()), index)

    @routes.get("/starts/{index}.png")
    def start(index: int) -> Response:
        return picture([start.frame for start in environment.cast.starts], index)

    return routes


def _replay_routes(environment: Environment, traces: deque[Trace]) -> APIRouter:
    # Here, so that recording needs no torch.
    from .replay import write_replay

    routes, one_at_a_time = APIRouter(), asyncio.Lock()

    @routes.get("/matches/{name}.zip")
    async def replay(name: str) -> Response:
        trace = next((trace for trace in traces if trace.id == name and len(trace)), None)
        if trace is None:
            raise HTTPException(status.HTTP_404_NOT_FOUND, "The server no longer has that match.")
        async with one_at_a_time:
            folder = TemporaryDirectory()
            path = await asyncio.to_thread(write_replay, Path(folder.name), environment, trace)
        return FileResponse(path, filename=path.name, background=BackgroundTask(folder.cleanup))

    return routes


def _round_routes(recorder: Recorder) -> APIRouter:
    routes = APIRouter(prefix="/rounds")

    @routes.get("")
    def rounds() -> dict[str, object]:
        listed = recorder.rounds()
        saved = [entry for entry in listed if entry.state in ("saved", "versioned")]
        count, seconds = sum(entry.episodes for entry in saved), sum(entry.seconds for entry in saved)
        return {"count": count, "seconds": seconds, "latest": listed[::-1][:_LISTED_ROUNDS]}

    @routes.post("/{name}/{action}", status_code=status.HTTP_204_NO_CONTENT)
    def act(name: str, action: Literal["discard", "restore", "retry"]) -> None:
        {"discard": recorder.discard, "restore": recorder.restore, "retry": recorder.retry}[action](name)

    return routes
