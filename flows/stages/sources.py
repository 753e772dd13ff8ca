"""The stage that hashes the installed code, since a workspace has no source files for DVC to watch."""

from ...collectors.game_file import game_sources
from ...episodes.stored import file_hash, short_hash
from .. import paths
from ..params import TEMPLATES
from .context import Context

_GAMES = ("episodes/*.py", "collectors/**/*.py", "evaluation/suite.py", "flows/stages/games.py")
_TRAINING = ("episodes/*.py", "models/**/*.py", "training/*.py", "flows/stages/networks.py")
_SCORING = ("flows/entrant.py", "flows/scorecard.py", "flows/stages/scoring.py")
_STAGING = tuple(f"evaluation/protocols/{name}.py" for name in ("scenes", "sequences", "staging", "tracks"))
_READER = tuple(f"evaluation/judges/{name}.py" for name in ("reader", "spoiling", "teaching"))
_GROUPS = {
    "games": _GAMES,
    "policy": ("episodes/*.py", "policy/*.py", "flows/stages/keyboard.py"),
    "training": _TRAINING,
    "evaluation": (*_TRAINING, "evaluation/**/*.py", "evaluation/templates/*", *_SCORING),
    "staging": (*_STAGING, "evaluation/judges/examples.py", "flows/stages/staging.py"),
    "reader": (*_TRAINING, *_READER, "flows/stages/judging.py"),
}


def code(context: Context) -> None:
    (context.root / paths.CODE).mkdir(parents=True, exist_ok=True)
    for group, patterns in _GROUPS.items():
        files = [file for pattern in patterns for file in sorted(TEMPLATES.glob(pattern))]
        if group == "games":
            files += game_sources(context.params.game.name)
        (context.root / paths.CODE / group).write_text(
            short_hash([file_hash(file) for file in files]), encoding="utf-8"
        )
