"""Lets `game.size` follow the game, for as long as neither the user nor the profile has chosen one."""

from collections.abc import MutableMapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ruamel.yaml.comments import CommentedSeq

from ...collectors.game_file import resolve_stored
from ...collectors.model_size import default_size
from ...episodes.errors import WanToFightError
from ...episodes.frames import Size
from ...episodes.yaml_file import read_yaml
from ...models.config import SPACE_STRIDE
from .migration import current_document
from .params import PROFILES, Params, assign, parse_params
from .paths import PARAMS


def follow_game(root: Path, document: MutableMapping[str, Any], settings: Sequence[str]) -> None:
    """`document` is what the workspace `root` is about to hold. Its size stays if its game cannot be opened here."""
    if any(setting.partition("=")[0].strip() in ("game", "game.size") for setting in settings):
        return
    with suppress(WanToFightError):
        after = parse_params(document)
        if (root / PARAMS).exists():
            before = parse_params(current_document(root)[0])
            if _choice(root, before) == _choice(root, after) or before.game.size != _default(root, before):
                return
        size = CommentedSeq(_default(root, after))
        size.fa.set_flow_style()
        assign(document, "game.size", size)


def _choice(root: Path, params: Params) -> tuple[str, ...]:
    return resolve_stored(root, params.game.name), params.game.stage, params.profile


def _default(root: Path, params: Params) -> Size:
    if chosen := read_yaml(PROFILES).get(params.profile, {}).get("game.size"):
        return chosen[0], chosen[1]
    across, down = params.transformer.patch
    game = params.with_game(resolve_stored(root, params.game.name)).game
    return default_size(game, (SPACE_STRIDE * across, SPACE_STRIDE * down))
