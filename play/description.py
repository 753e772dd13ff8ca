"""What a page is built from, whether a server or an exported folder gives it."""

import zlib

import numpy as np

from ..agents.reward_reader import ReaderHeader, RewardReader
from ..episodes.cast import Cast
from ..episodes.frames import size_of
from ..episodes.game import Start
from ..episodes.stored import short_hash
from ..models.bundle import Bundle
from .computer import DIFFICULTIES

# The game knows its moves itself, but an engine plays where its game is not installed.
_BLOCK = {"Block": "hold away from your opponent"}
_PROJECTILE = {"Projectile": "down, forward, punch, in one quick roll"}


def reader_of(bundle: Bundle) -> RewardReader | None:
    folder = ReaderHeader.folder_for(bundle)
    return None if folder is None else RewardReader.open(folder, bundle)


def describe(
    cast: Cast,
    reader: RewardReader | None,
    *,
    neural: bool,
    has_game: bool,
    has_policy: bool,
    has_opponent: bool,
    has_setup: bool,
) -> dict[str, object]:
    """A page that finds another `id` here is out of date."""
    names, is_arena = list(cast.portraits), cast.game.name == "arena"
    description = {
        "game": cast.game.name,
        "rate": cast.game.rate,
        "moves": (_BLOCK | (_PROJECTILE if cast.game.variant == "tournament" else {})) if is_arena else {},
        "referee": reader and {"round_frames": reader.header.round_frames},
        "difficulties": DIFFICULTIES if has_opponent else {},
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
