"""The stage that hashes the installed code, since a workspace has no source files for DVC to watch."""

from pathlib import Path

from ...collectors.game_file import game_version
from ...episodes.errors import WanToFightError
from ...episodes.stored import file_hash, short_hash
from .. import paths
from ..ledger import HostedGame, Ledger
from ..params import TEMPLATES, Params
from .context import Context

_GAMES = ("episodes/*.py", "collectors/**/*.py", "evaluation/suite.py", "flows/orders.py", "flows/stages/games.py")
_TRAINING = ("episodes/*.py", "models/**/*.py", "training/*.py", "flows/stages/networks.py")
_SCORING = ("flows/entrant.py", "flows/scorecard.py", "flows/stages/scoring.py")
_STAGING = tuple(f"evaluation/protocols/{name}.py" for name in ("scenes", "sequences", "staging", "tracks"))
_READER = tuple(f"evaluation/judges/{name}.py" for name in ("backdrops", "reader", "spoiling", "teaching"))
_GROUPS = {
    "games": _GAMES,
    "policy": ("episodes/*.py", "policy/*.py", "flows/stages/keyboard.py"),
    "training": _TRAINING,
    "evaluation": (*_TRAINING, "evaluation/**/*.py", "evaluation/templates/*", *_SCORING),
    "staging": (*_STAGING, "evaluation/judges/examples.py", "flows/stages/staging.py"),
    "reader": (*_TRAINING, *_READER, "flows/stages/judging.py"),
}


def _game_version(root: Path, params: Params) -> str:
    if params.operations.role != "trainer":
        return game_version(params.game.name)
    if (hosted := Ledger(root).latest(HostedGame)) is None:
        raise WanToFightError(
            "A trainer has no game, and no emulator host has reported one. "
            "Start `wantofight worker --role emulator` on a host with the same remote."
        )
    return hosted.version


def code_hashes(root: Path, params: Params) -> dict[str, str]:
    hashes = {}
    for group, patterns in _GROUPS.items():
        names = sorted(file.relative_to(TEMPLATES).as_posix() for own in patterns for file in TEMPLATES.glob(own))
        game = [_game_version(root, params)] if group == "games" else []
        hashes[group] = short_hash([file_hash(TEMPLATES / name) for name in names], *game)
    return hashes


def code(context: Context) -> None:
    (context.root / paths.CODE).mkdir(parents=True, exist_ok=True)
    for group, value in code_hashes(context.root, context.params).items():
        (context.root / paths.CODE / group).write_text(value, encoding="utf-8")
