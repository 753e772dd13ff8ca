"""Sets a game up with no code: gives a built-in game file its owner's paths, and adds starts and portraits to it."""

import secrets
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from io import BytesIO
from pathlib import Path
from typing import Annotated

from PIL import Image
from pydantic import Field, StringConstraints
from ruamel.yaml.comments import CommentedMap

from ...episodes.errors import WanToFightError
from ...episodes.frames import Frames, size_of
from ...episodes.game import check_identities
from ...episodes.stored import Config, atomic, remove
from ...episodes.yaml_file import read_yaml, write_yaml
from .console import Console
from .game import LibretroGame
from .spec import LibretroSpec
from .states import State

_Share = Annotated[float, Field(ge=0, le=1)]


class Fighter(Config):
    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=40)]
    crop: tuple[_Share, _Share, _Share, _Share] | None
    """Left, top, right and bottom of the portrait, as shares of the frame. None keeps the one it has."""


def adopt(built_in: Path, own: Path, files: Mapping[str, str]) -> None:
    """Make `own` a copy of a built-in game file with these files, once they are known to load."""
    document = read_yaml(own if own.exists() else built_in)
    for field, path in files.items():
        document[field] = path if path.startswith("package:") else str(Path(path).expanduser().resolve())
    _write_if_it_loads(document, own)


def add_start(path: Path, console: Console, state: State, fighters: Sequence[Fighter]) -> None:
    """Its files go in a folder beside the game file, under names that owe nothing to what a user typed."""
    document, names = read_yaml(path), [fighter.name for fighter in fighters]
    check_identities(names, names)
    # As the file is now, so that a correction to it needs no new boot.
    spec = LibretroSpec.parse(document, path)
    console.core.check_offsets(offsets := spec.offsets())
    ram = dict(zip(offsets, console.core.read(offsets), strict=True))
    if not all(condition.holds(spec.ram, ram) for condition in spec.in_fight):
        raise WanToFightError("The game is not in a fight. Wait until both can move, or correct `in_fight`.")
    stem, portraits = f"{path.stem}-starts/{secrets.token_hex(4)}", {}
    files = {f"{stem}.state": state.pack(console.info)}
    for player, fighter in enumerate(fighters, start=1):
        if fighter.crop is not None:
            portraits[fighter.name] = f"{stem}-p{player}.png"
            files[portraits[fighter.name]] = _cut(state.frame, fighter.crop)
    document["starts"] = [*document.get("starts", ()), {"players": names, "state": f"{stem}.state"}]
    document["portraits"] = {**document.get("portraits", {}), **portraits}
    with ExitStack() as undo:
        for name, data in files.items():
            undo.callback(remove, path.parent / name)
            with atomic(path.parent / name) as partial:
                partial.write_bytes(data)
        _write_if_it_loads(document, path)
        undo.pop_all()


def _cut(frame: Frames, crop: Sequence[float]) -> bytes:
    left, top, right, bottom = (round(share * side) for share, side in zip(crop, size_of(frame) * 2, strict=True))
    if min(right - left, bottom - top) < 4:
        raise WanToFightError("A portrait is under 4 pixels across. Drag a larger box.")
    Image.fromarray(frame[top:bottom, left:right]).save(file := BytesIO(), "PNG")
    return file.getvalue()


def _write_if_it_loads(document: CommentedMap, path: Path) -> None:
    LibretroGame(LibretroSpec.parse(document, path), path.parent).close()
    write_yaml(path, document)
