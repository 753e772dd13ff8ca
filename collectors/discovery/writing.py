"""Writes a discovery as a commented game file, with its start, portraits and contact sheet beside it."""

import textwrap
from collections.abc import Mapping
from io import BytesIO, StringIO
from pathlib import Path
from typing import Any

from PIL import Image
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.scalarint import HexCapsInt

from ...episodes.errors import WanToFightError
from ...episodes.frames import Frames
from ...episodes.stored import atomic
from ...episodes.yaml_file import write_yaml
from ..libretro.files import portable
from ..libretro.spec import LibretroSpec
from .experiments import Discovery
from .findings import Fields

_UNDER_PLAYERS = ("camera", "health")
_BLOCKS = {"buttons": 1, "boot": 1, "starts": 1, "cross": 1, "players": 2, "in_fight": 1, "round_over": 1}
"""How many levels of a field get a line for each item."""


def sheet_path(game_file: Path) -> Path:
    return game_file.with_name(f"{game_file.stem}-boxes.png")


def starts_folder(game_file: Path) -> Path:
    return game_file.with_name(f"{game_file.stem}-starts")


def check_free(game_file: Path) -> None:
    for path in (game_file, sheet_path(game_file), starts_folder(game_file)):
        if path.exists():
            raise WanToFightError(f"{path} exists already. Move it away, or give another --out.")
    game_file.parent.mkdir(parents=True, exist_ok=True)


def write_game(found: Discovery, path: Path, names: Mapping[str, str], notes: str = "") -> None:
    """`names` are the core, ROM and BIOS as the user gave them. The game file comes last, so it is never partial."""
    check_free(path)
    document: Fields = found.document | {field: portable(name, path.parent) for field, name in names.items()}
    folder, files, starts = starts_folder(path).name, dict[str, bytes](), list[Fields]()
    for number, start in enumerate(document["starts"], start=1):
        starts.append({"players": list(start.get("players", ("p1", "p2")))})
        if start.get("state"):
            starts[-1]["state"] = f"{folder}/{number}.state"
            files[starts[-1]["state"]] = found.states[start["state"]]
        elif start.get("presses"):
            starts[-1]["presses"] = start["presses"]
    document["starts"] = starts
    for player, (name, picture) in enumerate(zip(starts[0]["players"], found.portraits, strict=False)):
        document.setdefault("portraits", {})[name] = f"{folder}/player-{player + 1}.png"
        files[document["portraits"][name]] = png(picture)
    write_sheet(found, path)
    for name, data in files.items():
        with atomic(path.parent / name) as partial:
            partial.write_bytes(data)
    write_yaml(path, _commented({"format": 1, **document}, found, f"{sheet_path(path).name} shows the boxes. {notes}"))


def write_sheet(found: Discovery, game_file: Path) -> None:
    if found.sheet is not None:
        with atomic(sheet_path(game_file)) as partial:
            partial.write_bytes(png(found.sheet))


def png(picture: Frames) -> bytes:
    Image.fromarray(picture).save(file := BytesIO(), "PNG")
    return file.getvalue()


def _commented(document: Mapping[str, Any], found: Discovery, notes: str) -> CommentedMap:
    ordered = CommentedMap(
        {name: styled(name, document[name]) for name in LibretroSpec.model_fields if name in document}
    )
    opening, remarks = [f"Written by `wantofight discover`. {notes.strip()}"], dict[str, list[str]]()
    for finding in found.findings:
        name = "players" if finding.name in _UNDER_PLAYERS else finding.name
        (remarks.setdefault(name, []) if name in ordered else opening).append(f"{str(finding).rstrip('.')}.")
    for name, lines in [("format", opening), *remarks.items()]:
        wrapped = (part for line in lines for part in textwrap.wrap(line, 116))
        ordered.yaml_set_comment_before_after_key(name, before="\n".join(wrapped))
    return ordered


def styled(name: str, value: Any, blocks: int | None = None) -> Any:
    """A field's value as a person would lay it out: one line for each value in RAM, and addresses in hexadecimal."""
    blocks = _BLOCKS.get(name, 0) if blocks is None else blocks
    node: CommentedMap | CommentedSeq
    if isinstance(value, Mapping):
        node = CommentedMap({key: styled(key, item, blocks - 1) for key, item in value.items()})
    elif isinstance(value, list | tuple):
        node = CommentedSeq(styled("", item, blocks - 1) for item in value)
    elif name in ("address", "base", "mask") and value > 0x7F:
        return HexCapsInt(value)
    else:
        return int(value) if isinstance(value, float) and value.is_integer() else value
    node.fa.set_block_style() if blocks > 0 else node.fa.set_flow_style()
    return node


def as_yaml(fields: Mapping[str, Any]) -> str:
    yaml, text = YAML(), StringIO()
    yaml.indent(sequence=4, offset=2)
    yaml.width = 4096
    yaml.dump({name: styled(name, value) for name, value in fields.items()}, text)
    return text.getvalue()
