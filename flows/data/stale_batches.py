"""Keeps the dataset true to a game file that has been corrected.

What was played with wrong buttons is taken out of service. What has wrong boxes, health or endings is played again.
"""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ...collectors.game_file import ARENA, game_version, load_native
from ...episodes.dataset import BATCH_FILE, Batch, batch_episodes, finished_batches, in_lockstep, seal_batch
from ...episodes.episode import Episode, Step, write_episode
from ...episodes.game import Game, Telemetry
from ...episodes.keys import PLAYERS, Keys
from ...episodes.stored import atomic, remove
from ..workspace import paths
from ..workspace.params import Params
from .ledger import COLLECTED, Ledger, Retirement

_REASON = "It does not replay under the present game file."
_RELABELLED = "Its boxes, health or ending are those of another version of the game file."
_COPY = "-as-"
"""Between the name of a batch and the game's version, in the name of its corrected copy."""
_CHECKED = paths.WORK / "replayed"
_SAMPLED_EPISODES, _ROWS_AT_ONCE = 4, 128
Fault = Literal["frames", "telemetry"]


def retire_stale(root: Path, params: Params) -> None:
    """Each batch is replayed once for each version of the game. One that replays again goes back in service."""
    if params.operations.role == "trainer" or params.game.name == ARENA:
        return
    batches = [*finished_batches(root, "recorded"), *(one for one in finished_batches(root) if COLLECTED in one.name)]
    version, ledger = game_version(params.game.name), Ledger(root)
    notes = {batch: root / _CHECKED / batch.name for batch in batches}
    if not (waiting := [batch for batch, note in notes.items() if not note.exists() or note.read_text() != version]):
        return
    with load_native(params.game) as game:
        # Copies go first, since one that still holds saves making another.
        for batch in sorted(waiting, key=lambda batch: _COPY not in batch.name):
            # Another ROM or core is an error of its own, since it is usually a mistake.
            episodes = [one for one in in_lockstep(batch_episodes(batch)) if one.header.game == game.info]
            faults = {_fault(game, episode) for episode in episodes[:: 1 + len(episodes) // _SAMPLED_EPISODES]}
            reason = _REASON if "frames" in faults else _RELABELLED if "telemetry" in faults else None
            retired = ledger.retired()
            if faults and retired.get(batch.name) in (None, _REASON, _RELABELLED):
                copies = [one.name for one in batches if one.name.startswith(batch.name + _COPY)]
                has_copy = any(retired.get(name) not in (_REASON, _RELABELLED) for name in copies)
                if reason == _RELABELLED and _COPY not in batch.name and not has_copy:
                    _relabel(game, batch, batch.with_name(f"{batch.name}{_COPY}{version}"))
                if reason != retired.get(batch.name):
                    retirement = Retirement(
                        batch=batch.name, retired=bool(reason), reason=reason or "It replays again."
                    )
                    ledger.add(retirement, batch.name)
                    print(f"{'Retired' if reason else 'Restored'} {batch.name}. {retirement.reason}", file=sys.stderr)
            with atomic(notes[batch]) as partial:
                partial.write_text(version)


def _fault(game: Game, episode: Episode) -> Fault | None:
    keys = episode.keys()
    game.reset(state=episode.start_state)
    states = [game.telemetry]
    for first in range(0, len(keys), _ROWS_AT_ONCE):
        stored = episode.frames(first + 1, min(first + _ROWS_AT_ONCE, len(keys)) + 1)
        for row, frame in zip(keys[first:], stored, strict=False):
            if not np.array_equal(game.step(row), frame):
                return "frames"
            states.append(game.telemetry)
    boxes, health, _ = episode.fighters()
    same = np.array_equal(np.dstack([boxes, health]), [_numbers(state) for state in states], equal_nan=True)
    return None if same and not any(state.round_over for state in states[:-1]) else "telemetry"


def _numbers(state: Telemetry) -> NDArray[np.float32]:
    """Each player's box and health [players, 5], as an episode stores them."""
    return np.array([[*one.box, one.health] for one in state.players] or [[None] * 5] * PLAYERS, np.float32)


def _relabel(game: Game, batch: Path, copy: Path) -> None:
    def steps(keys: Keys) -> Iterator[Step]:
        for row in keys:
            yield row, game.step(row), game.telemetry
            if game.telemetry.round_over:
                return

    if (copy / BATCH_FILE).exists():
        return
    remove(copy)
    copy.mkdir()
    for number, episode in enumerate(batch_episodes(batch)):
        if not (header := episode.header).start_state:
            shutil.copytree(episode.folder, copy / episode.folder.name)
            continue
        start, folder = game.reset(state=episode.start_state), copy / f"{copy.name}-{number:05}"
        labels = header.model_dump(include={"sources", "curriculum", "split"})
        write_episode(folder, game.info, start, game.telemetry, steps(episode.keys()), **labels)
    seal_batch(copy, Batch.read(batch / BATCH_FILE).kind)
    print(f"Played {batch.name} again as {copy.name}, with the present game file's telemetry.", file=sys.stderr)
