"""Gives a workspace its game: takes in a ROM, tries the game, and refuses one that the data is not of."""

from collections.abc import Mapping, MutableMapping, Sequence
from pathlib import Path
from typing import Any

from ...collectors.game_file import (
    ARENA,
    BUILT_IN,
    coreless_spec,
    load_native,
    portable_name,
    read_spec,
    resolve_stored,
    stored_name,
    workspace_copy,
)
from ...collectors.libretro.setup import adopt
from ...episodes.dataset import collected_game
from ...episodes.errors import WanToFightError
from .params import assign, parse_params
from .sizing import follow_game


def game_in(root: Path, game: str) -> str:
    """A built-in name means the workspace's own copy of that game file, if it has one."""
    return resolve_stored(root, game) if game in BUILT_IN else portable_name(game)


def name_in_episodes(game: str) -> str:
    """What a game calls itself in its episodes."""
    return game if game == ARENA or game in BUILT_IN else (coreless_spec(game) or read_spec(game)).name


def check_same_game(root: Path, game: str) -> None:
    if (collected := collected_game(root)) is not None and collected != name_in_episodes(resolve_stored(root, game)):
        raise WanToFightError(f"{root} holds data of {collected}. Use {game} in another --workspace.")


def adopt_files(root: Path, game: str | None, files: Mapping[str, str]) -> None:
    """`files` are the `rom`, `bios` and `core` of a built-in game, whose game file is copied into the workspace."""
    if game not in BUILT_IN:
        raise WanToFightError(f"--rom, --bios and --core go with --game {' or '.join(BUILT_IN)}.")
    check_same_game(root, game)
    adopt(BUILT_IN[game], workspace_copy(root, game), files)


def set_game(
    root: Path, document: MutableMapping[str, Any], game: str | None, settings: Sequence[str], with_starts: bool
) -> None:
    """Writes into `document` the name under which its game is stored, and the size. A new `game` must open."""
    # A trainer does not have the game's file.
    has_game = parse_params(document).operations.role != "trainer"
    if game is not None:
        assign(document, "game.name", game_in(root, game) if has_game else game)
    name = parse_params(document).game.name
    if has_game:
        assign(document, "game.name", name := portable_name(resolve_stored(root, name)))
        if game is not None:
            load_native(parse_params(document).game, with_starts).close()
        assign(document, "game.name", name := stored_name(root, name))
    is_named = game is not None or any(text.partition("=")[0].strip() in ("game", "game.name") for text in settings)
    if is_named and (has_game or name == ARENA or name in BUILT_IN):
        check_same_game(root, name)
    follow_game(root, document, settings)
