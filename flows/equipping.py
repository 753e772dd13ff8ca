"""Does for any bundle, in place, what the stages `rewards`, `opponent` and `duels` do for a workspace's engine."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from ..agents.opponent import Opponent, OpponentHeader
from ..agents.reward_reader import ReaderHeader
from ..agents.scores import SCORES_FILE, Scores
from ..episodes.errors import WanToFightError
from ..episodes.stored import remove, short_hash, tree_hash
from ..models.bundle import Bundle
from ..models.config import bundle_id
from .stages.agents import Outfitting, add_opponent, add_reader, add_scores
from .stages.context import Context
from .workspace import paths
from .workspace.workspace import is_workspace, params_for


def equip(folder: Path, until: str, game: str | None, workspace: Path, settings: Sequence[str]) -> None:
    """What the bundle has already is kept. The parameters are those of `workspace`, if there is one."""
    folder = folder.resolve()
    if folder.name == paths.ENGINE.name and is_workspace(folder.parent):
        raise WanToFightError(
            f"{folder} is a stage's output, which the next run would replace. "
            f"Use `wantofight run --until {until} --workspace {folder.parent}`."
        )
    bundle = Bundle.open(folder)
    info = bundle.cast.game
    # Only the game and the three stages' own sections are read, so the codec need not suit that stage of Arena.
    params = params_for(workspace, game or info.name, None, settings)
    params = params.model_copy(update={"game": params.game.model_copy(update={"stage": info.variant or "still"})})

    def run(add: Callable[[Outfitting], None], *inputs: object) -> None:
        work = user_cache_path("wantofight") / "agents" / short_hash(bundle_id(folder), *inputs)
        with FileLock(work.with_suffix(".lock")):
            add(Outfitting.of(Context(workspace, params, work), folder, folder))
            remove(work)

    def lacks(name: str) -> bool:
        if (folder / name).exists():
            print(f"Keeping {folder / name}. Delete it to make another.", file=sys.stderr)
        return not (folder / name).exists()

    if lacks(ReaderHeader.FOLDER):
        run(add_reader, params.rewards)
    if until != "rewards" and lacks(OpponentHeader.FOLDER):
        run(add_opponent, params.opponent, params.seed, tree_hash(folder / ReaderHeader.FOLDER))
    if until == "duels":
        wanted = Opponent.open(folder / OpponentHeader.FOLDER, bundle).header.hash, params.duels
        scores = Scores.read(folder / SCORES_FILE) if (folder / SCORES_FILE).exists() else None
        if scores is None or (scores.opponent, scores.config) != wanted:
            run(add_scores, *wanted)
