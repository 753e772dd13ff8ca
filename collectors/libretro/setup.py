"""Sets a game up with no code: gives a built-in game file its owner's paths, and adds and removes its starts."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from io import BytesIO
from itertools import product
from pathlib import Path
from typing import Annotated

import numpy as np
from PIL import Image
from pydantic import Field, StringConstraints
from ruamel.yaml.comments import CommentedMap

from ...episodes.errors import WanToFightError
from ...episodes.frames import Frames, size_of
from ...episodes.game import Game, check_identities
from ...episodes.keys import PLAYERS, ROW
from ...episodes.stored import Config, atomic, remove, short_hash
from ...episodes.yaml_file import read_yaml, write_yaml
from .console import Console
from .files import is_core_name
from .game import LibretroGame
from .ram import read_memory
from .spec import LibretroSpec
from .states import State

_Share = Annotated[float, Field(ge=0, le=1)]
_PRESS_ROWS, _TRIED_ROUNDS = 12, 3


class Fighter(Config):
    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=40)]
    crop: tuple[_Share, _Share, _Share, _Share] | None
    """Left, top, right and bottom of the portrait, as shares of the frame. None keeps the one it has."""


def adopt(built_in: Path, copy: Path, files: Mapping[str, str]) -> None:
    """Make `copy`, in a workspace's `games/`, a copy of a built-in game file with these files, once they load."""
    document = read_yaml(copy if copy.exists() else built_in)
    paths = {
        field: Path(name).expanduser().resolve()
        for field, name in files.items()
        if not name.startswith("package:") and not (field == "core" and is_core_name(name) and not Path(name).exists())
    }
    if _core_name(files.get("core", document["core"])) != _core_name(document["core"]):
        # They were the other core's.
        document.pop("options", None)
    document.update({**files, **{field: str(path) for field, path in paths.items()}})
    LibretroGame(LibretroSpec.parse(document, copy), copy.parent).close()
    # A file that lies in the workspace moves with it.
    inside = {field: path for field, path in paths.items() if path.is_relative_to(copy.parents[1])}
    document.update({field: Path(os.path.relpath(path, copy.parent)).as_posix() for field, path in inside.items()})
    write_yaml(copy, document)


def _core_name(reference: str) -> str:
    return Path(reference).stem.removesuffix("_libretro")


def add_start(
    path: Path, document: CommentedMap, console: Console, state: State, moment: str, fighters: Sequence[Fighter]
) -> None:
    """Write `document` to `path` with one more start, once that is known to work. Otherwise nothing changes.

    The files go in a folder beside the game file, and their names begin with `moment`, which names the state.
    """
    names = [fighter.name for fighter in fighters]
    check_identities(names, names)
    spec = LibretroSpec.parse(document, path)
    console.core.check_offsets(offsets := spec.offsets())
    if unmet := spec.unmet(read_memory(console.core, offsets)):
        raise WanToFightError(
            f"The game is not in a fight: {'; '.join(unmet)}. Wait until both can move, or correct `in_fight`."
        )
    stem, portraits = f"{path.stem}-starts/{moment}", {}
    files = {(state_file := f"{stem}.state"): state.pack(console.info)}
    if saved := next((start for start in spec.starts if start.state == state_file), None):
        raise WanToFightError(
            f"This frame is saved already, as {' v '.join(saved.players)}. Resume for another start, or remove that "
            "one to save it with other names or portraits."
        )
    for fighter in fighters:
        if fighter.crop is not None:
            picture = _cut(state.frame, fighter.crop)
            portraits[fighter.name] = f"{stem}-{hashlib.sha256(picture).hexdigest()[:8]}.png"
            files[portraits[fighter.name]] = picture
    replaced = {"replaced": {name: spec.portraits.get(name) for name in portraits}} if portraits else {}
    document["starts"] = [*document.get("starts", ()), {"players": names, "state": state_file, **replaced}]
    document["portraits"] = spec.portraits | portraits
    with ExitStack() as undo:
        for name, data in files.items():
            if not (file := path.parent / name).exists():
                undo.callback(remove, file)
                with atomic(file) as partial:
                    partial.write_bytes(data)
        with LibretroGame(LibretroSpec.parse(document, path), path.parent) as game:
            _check_both_play(game, replace(state, names=tuple(names)).pack(console.info))
            _try_last_start(game)
        write_yaml(path, document)
        undo.pop_all()


def remove_start(path: Path, document: CommentedMap, start_id: str) -> None:
    """Write `document` to `path` without the start whose `short_hash` that is, and its portraits. The files stay."""
    spec = LibretroSpec.parse(document, path)
    ids, portraits = [short_hash(start) for start in spec.starts], dict(spec.portraits)
    if start_id not in ids:
        raise WanToFightError("The game file no longer has that start.")
    gone = spec.starts[index := ids.index(start_id)]
    document["starts"] = [start for place, start in enumerate(document["starts"]) if place != index]
    # A later start may have replaced its portrait in turn.
    holders = [portraits, *(start.get("replaced", {}) for start in document["starts"])]
    for holder, (name, before) in product(holders, gone.replaced.items()):
        if Path(holder.get(name) or "").name.startswith(f"{Path(gone.state or '').stem}-"):
            holder[name] = before
    if portraits != spec.portraits:
        document["portraits"] = {name: picture for name, picture in portraits.items() if picture}
    write_yaml(path, document)


def _check_both_play(game: Game, state: bytes) -> None:
    idle = np.zeros((_PRESS_ROWS, *ROW), dtype=bool)
    untouched = game.render(state, idle)

    def shows(player: int, key: int) -> bool:
        keys = idle.copy()
        keys[:, player, key] = True
        return not np.array_equal(game.render(state, keys), untouched)

    for player in range(PLAYERS):
        if not any(shows(player, key) for key in game.keys):
            raise WanToFightError(
                f"Player {player + 1}'s keys do nothing here: the game is in one-player mode, or the fight is not on. "
                "Reach a fight in which both can move."
            )


def _try_last_start(game: Game) -> None:
    """Seeds go round the starts in pairs, of which the odd one is crossed."""
    for turn in range(1, _TRIED_ROUNDS + 1):
        game.reset(2 * turn * game.matchups - 2)
        game.reset(2 * turn * game.matchups - 1)


def _cut(frame: Frames, crop: Sequence[float]) -> bytes:
    left, top, right, bottom = (round(share * side) for share, side in zip(crop, size_of(frame) * 2, strict=True))
    if min(right - left, bottom - top) < 4:
        raise WanToFightError("A portrait is under 4 pixels across. Drag a larger box.")
    Image.fromarray(frame[top:bottom, left:right]).save(file := BytesIO(), "PNG")
    return file.getvalue()
