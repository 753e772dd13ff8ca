"""The routes: the page, what it shows, its WebSocket, saved matches and recorded rounds."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal

from fastapi import APIRouter, Body, FastAPI, HTTPException, Request, Response, WebSocket, status
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.background import BackgroundTask

from ..collectors.libretro.machine import Button
from ..collectors.libretro.setup import Fighter
from ..episodes.errors import WanToFightError
from ..episodes.frames import Frames
from ..episodes.keys import FPS
from .access import Access, Guard
from .connection import Connection
from .protocol import encode_picture
from .recorder import Recorder
from .session import Trace
from .setup import Setup
from .venues import EngineVenue, GameVenue, Venue

MOST_MATCHES = 4
_KEPT_MATCHES, _LISTED_ROUNDS = 32, 5
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    # Another engine may be served from the same address tomorrow.
    "Cache-Control": "no-cache",
}


def make_app(venue: Venue, access: Access) -> FastAPI:
    app = FastAPI(openapi_url=None)
    traces: deque[Trace] = deque(maxlen=_KEPT_MATCHES)
    places = asyncio.Semaphore(MOST_MATCHES)

    @app.middleware("http")
    async def add_headers(request: Request, respond: Callable[[Request], Awaitable[Response]]) -> Response:
        response = await respond(request)
        response.headers.update(_HEADERS)
        return response

    @app.exception_handler(WanToFightError)
    def explain(request: Request, error: WanToFightError) -> Response:
        return JSONResponse({"detail": str(error)}, status.HTTP_409_CONFLICT)

    @app.websocket("/match")
    async def match(socket: WebSocket) -> None:
        await socket.accept()
        if places.locked():
            await socket.close(status.WS_1013_TRY_AGAIN_LATER, f"{MOST_MATCHES} pages are open already. Close one.")
            return
        async with places:
            await Connection(socket, venue, traces.append).serve()

    app.include_router(_cast_routes(venue))
    if isinstance(venue, EngineVenue):
        app.include_router(_replay_routes(venue, traces))
    if isinstance(venue, GameVenue) and venue.recorder is not None:
        app.include_router(_round_routes(venue.recorder))
    if isinstance(venue, GameVenue) and venue.setup is not None:
        app.include_router(_setup_routes(venue, venue.setup))
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True))
    app.add_middleware(Guard, access=access)
    return app


def _cast_routes(venue: Venue) -> APIRouter:
    routes = APIRouter()

    def picture(pictures: Sequence[Frames], index: int) -> Response:
        if not 0 <= index < len(pictures):
            raise HTTPException(status.HTTP_404_NOT_FOUND)
        return Response(encode_picture(pictures[index], lossless=True), media_type="image/png")

    @routes.get("/cast")
    def describe() -> dict[str, object]:
        cast, names = venue.cast, list(venue.cast.portraits)
        return {
            "game": cast.game.name,
            "neural": isinstance(venue, EngineVenue),
            "has_game": venue.open_game is not None,
            "has_policy": venue.policy is not None,
            "has_setup": isinstance(venue, GameVenue) and venue.setup is not None,
            "names": names,
            "starts": [[names.index(player.name) for player in start.players] for start in cast.starts],
        }

    @routes.get("/portraits/{index}.png")
    def portrait(index: int) -> Response:
        return picture(list(venue.cast.portraits.values()), index)

    @routes.get("/starts/{index}.png")
    def start(index: int) -> Response:
        return picture([own.frame for own in venue.cast.starts], index)

    return routes


def _replay_routes(venue: EngineVenue, traces: deque[Trace]) -> APIRouter:
    # Here, so that recording needs no torch.
    from .replay import write_replay

    routes, one_at_a_time = APIRouter(), asyncio.Lock()

    @routes.get("/matches/{name}.zip")
    async def replay(name: str) -> Response:
        trace = next((own for own in traces if own.id == name and len(own)), None)
        if trace is None:
            raise HTTPException(status.HTTP_404_NOT_FOUND, "The server no longer has that match.")
        async with one_at_a_time:
            folder = TemporaryDirectory()
            path = await asyncio.to_thread(write_replay, Path(folder.name), venue.engine, trace)
        return FileResponse(path, filename=path.name, background=BackgroundTask(folder.cleanup))

    return routes


def _round_routes(recorder: Recorder) -> APIRouter:
    routes = APIRouter()

    @routes.get("/rounds")
    def rounds() -> dict[str, object]:
        headers = [episode.header for episode in recorder.rounds]
        latest = [
            {"id": own.id, "names": own.identities, "sources": own.sources, "seconds": (own.frames - 1) / FPS}
            for own in reversed(headers[-_LISTED_ROUNDS:])
        ]
        seconds = sum(own.frames - 1 for own in headers) / FPS
        return {"count": len(headers), "seconds": seconds, "latest": latest, "problem": recorder.problem}

    @routes.delete("/rounds/{name}", status_code=status.HTTP_204_NO_CONTENT)
    def discard(name: str) -> None:
        recorder.discard(name)

    return routes


def _setup_routes(venue: GameVenue, setup: Setup) -> APIRouter:
    routes = APIRouter(prefix="/setup")

    @routes.post("/presses", status_code=status.HTTP_204_NO_CONTENT)
    def press(player: Annotated[Literal[0, 1], Body()], button: Annotated[Button, Body()]) -> None:
        setup.press(player, button)

    @routes.post("/starts", status_code=status.HTTP_204_NO_CONTENT)
    def keep(fighters: Annotated[tuple[Fighter, Fighter], Body()]) -> None:
        setup.keep(fighters)
        venue.read_game()

    return routes
