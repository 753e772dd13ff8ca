"""Takes out of service what was played under a game file that has since been corrected, as with wrong buttons."""

import sys
from pathlib import Path

import numpy as np

from ...collectors.game_file import ARENA, game_version, load_native
from ...episodes.dataset import batch_episodes, finished_batches, in_lockstep
from ...episodes.episode import Episode
from ...episodes.game import Game
from ...episodes.stored import atomic
from ..workspace import paths
from ..workspace.params import Params
from .ledger import COLLECTED, Ledger, Retirement

_REASON = "It does not replay under the present game file."
_CHECKED = paths.WORK / "replayed"
_SAMPLED_EPISODES, _ROWS_AT_ONCE = 4, 128


def retire_stale(root: Path, params: Params) -> None:
    """Each batch is replayed once for each version of the game. One that replays again goes back in service."""
    if params.operations.role == "trainer" or params.game.name == ARENA:
        return
    batches = [*finished_batches(root, "recorded"), *(one for one in finished_batches(root) if COLLECTED in one.name)]
    version, ledger = game_version(params.game.name), Ledger(root)
    notes = {batch: root / _CHECKED / batch.name for batch in batches}
    if not (waiting := [batch for batch, note in notes.items() if not note.exists() or note.read_text() != version]):
        return
    retired = ledger.retired()
    with load_native(params.game) as game:
        for batch in waiting:
            # Another ROM or core is an error of its own, since it is usually a mistake.
            episodes = [one for one in in_lockstep(batch_episodes(batch)) if one.header.game == game.info]
            sample = episodes[:: 1 + len(episodes) // _SAMPLED_EPISODES]
            stale = not all(_replays(game, episode) for episode in sample)
            if stale and batch.name not in retired:
                ledger.add(Retirement(batch=batch.name, retired=True, reason=_REASON), batch.name)
                print(f"Retired {batch.name}. {_REASON}", file=sys.stderr)
            elif sample and not stale and retired.get(batch.name) == _REASON:
                ledger.add(Retirement(batch=batch.name, retired=False, reason="It replays again."), batch.name)
            with atomic(notes[batch]) as partial:
                partial.write_text(version)


def _replays(game: Game, episode: Episode) -> bool:
    keys = episode.keys()
    game.reset(state=episode.start_state)
    for first in range(0, len(keys), _ROWS_AT_ONCE):
        frames = np.stack([game.step(row) for row in keys[first : first + _ROWS_AT_ONCE]])
        if not np.array_equal(frames, episode.frames(first + 1, first + 1 + len(frames))):
            return False
    return True
