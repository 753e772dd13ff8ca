"""The routes of the set-up page."""

from typing import Annotated, Literal

from fastapi import APIRouter, Body, Response, status

from ..collectors.libretro.machine import Button
from ..collectors.libretro.setup import Fighter
from .environments import Environment
from .protocol import encode_picture
from .setup import Setup, Shown


def setup_routes(environment: Environment, setup: Setup) -> APIRouter:
    routes, done = APIRouter(prefix="/setup"), status.HTTP_204_NO_CONTENT

    @routes.post("/presses", status_code=done)
    def press(player: Annotated[Literal[0, 1], Body()], button: Annotated[Button, Body()]) -> None:
        setup.press(player, button)

    @routes.post("/pause")
    def pause(match: Annotated[str, Body(embed=True)]) -> Shown | None:
        return setup.pause(match)

    @routes.get("/starts")
    def starts() -> dict[str, object]:
        """Also brings the page that records up to date with the game file."""
        environment.cast, problem = setup.cast()
        return {
            "game": environment.cast.game.name,
            "starts": [{"id": name, "names": start.players} for name, start in setup.starts().items()],
            "boots_to_fight": setup.boots_to_fight,
            "problem": problem,
        }

    @routes.get("/starts/{name}.png")
    def picture(name: str) -> Response:
        return Response(encode_picture(setup.frame_of(name), lossless=True), media_type="image/png")

    @routes.post("/starts")
    def keep(shown: Annotated[Shown, Body()], fighters: Annotated[tuple[Fighter, Fighter], Body()]) -> object:
        setup.keep(shown, fighters)
        return starts()

    @routes.delete("/starts/{name}")
    def remove(name: str) -> object:
        setup.remove(name)
        return starts()

    @routes.post("/discovery", status_code=done)
    def discover(shown: Annotated[Shown, Body(embed=True)]) -> None:
        setup.discover(shown)

    @routes.post("/discovery/taken")
    def take() -> object:
        setup.take_discovery()
        return starts()

    routes.post("/reset", status_code=done)(setup.reset)
    routes.get("/boxes")(setup.boxes)
    routes.get("/discovery")(setup.discovery)
    routes.delete("/discovery", status_code=done)(setup.drop_discovery)
    return routes
