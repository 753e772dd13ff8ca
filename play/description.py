"""What a page is built from, whether a server or an exported folder gives it."""

import zlib

import numpy as np

from ..episodes.cast import Cast
from ..episodes.frames import size_of
from ..episodes.game import Start
from ..episodes.stored import short_hash


def describe(
    cast: Cast, *, neural: bool, has_game: bool, has_policy: bool, has_opponent: bool, has_setup: bool
) -> dict[str, object]:
    """A page that finds another `id` here is out of date."""
    names = list(cast.portraits)
    description = {
        "game": cast.game.name,
        "rate": cast.game.rate,
        # The game knows this itself, but an engine plays where its game is not installed.
        "throws": (cast.game.name, cast.game.variant) == ("arena", "tournament"),
        "neural": neural,
        "has_game": has_game,
        "has_policy": has_policy,
        "has_opponent": has_opponent,
        "has_setup": has_setup,
        "names": names,
        "starts": [
            {"players": [names.index(player.name) for player in start.players], "boxes": _boxes(start)}
            for start in cast.starts
        ],
    }
    portraits = [zlib.crc32(picture.tobytes()) for picture in cast.portraits.values()]
    return {"id": short_hash(description, cast.game, portraits), **description}


def _boxes(start: Start) -> list[list[float]] | None:
    """Each player's, as shares of the frame."""
    boxes = [player.box for player in start.players if player.box is not None]
    return np.divide(boxes, size_of(start.frame) * 2).round(3).tolist() if boxes else None
