"""Gets this machine's workspace ready for one run at a time, and joins it to a remote."""

import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ...collectors.game_file import ARENA, BUILT_IN
from ...episodes.errors import WanToFightError
from ...episodes.yaml_file import read_yaml, write_yaml
from ..data.batches import mend, read_ledger
from ..data.hosted_game import match_core
from ..data.ledger import Ledger
from ..data.remote import connect
from ..data.versioning import initialise, mend_lock
from ..workspace import paths
from ..workspace.environment import configure
from ..workspace.games import name_in_episodes
from ..workspace.locking import locked
from ..workspace.params import assign
from ..workspace.processes import leaving_no_orphans
from ..workspace.workspace import Workspace, check_folder, is_workspace, kept_values, params_for
from .backup import latest_state
from .emulator import catch_up

_NOT_FROM_A_REMOTE: dict[str, dict[str, object]] = {
    "cluster": {"launcher": [], "nodes": 1, "rendezvous": None},
    "judge": {"endpoint": None, "model": None},
    "dataset": {"version": None},
}
"""Every host can write to the remote, so it may name no command to run and no server to send to."""


@contextmanager
def initialised(
    folder: Path, profile: str | None, game: str | None, settings: Sequence[str], files: Mapping[str, str]
) -> Iterator[Workspace]:
    """The workspace with those values, locked so that no other run changes them."""
    if not is_workspace(folder):
        # Before the lock makes the folder, so that bad values leave nothing behind.
        Workspace.prepare(folder, profile, game, settings, files)
    with locked(folder):
        kept = kept_values(folder, profile, settings)
        workspace = Workspace.prepare(folder, profile, game, settings, files)
        for name, value in kept.items():
            print(f"Kept your {name}={json.dumps(value)}, where {profile} has its own value.", file=sys.stderr)
        configure(workspace.root)
        with leaving_no_orphans():
            initialise(workspace.root)
            mend(workspace.root)
            mend_lock(workspace.root)
            workspace.keep_engine()
            yield workspace


@contextmanager
def joined(
    folder: Path, address: str, profile: str | None, game: str | None, settings: Sequence[str], files: Mapping[str, str]
) -> Iterator[Workspace]:
    """As `initialised`, with that remote. A new workspace with no `profile` gets the parameters last retrained with."""
    check_folder(folder)
    configure(folder.resolve())
    with TemporaryDirectory() as name:
        # Somewhere else first, so that a remote that cannot be reached leaves nothing behind.
        initialise(scratch := Path(name))
        remote, params = connect(scratch, address), params_for(folder, None, None, settings)
        inherits = profile is None and not (folder / paths.PARAMS).exists()
        if state := inherits and latest_state(remote, params.operations.name):
            (scratch / paths.PARAMS).write_text(state.params, encoding="utf-8")
            params = params_for(
                scratch, None, None, settings := [f"operations.role={params.operations.role}", *settings]
            )
            if game is None and params.operations.role != "trainer" and params.game.name not in (ARENA, *BUILT_IN):
                raise WanToFightError(f"That remote is for {params.game.name}. Name your own copy with --game.")
        read_ledger(remote)
        theirs = {record.game.name for record in Ledger(scratch).batches().values()}
        if theirs and params.operations.role != "trainer" and name_in_episodes(game or params.game.name) not in theirs:
            raise WanToFightError(f"That remote holds {', '.join(theirs)}. Pass that --game, or use another remote.")
        if game not in (None, *BUILT_IN) and params.operations.role != "trainer":
            # Before the game is opened, since its saved starts carry the other core's hash.
            match_core(Ledger(scratch), folder, str(game))
        if state:
            document = read_yaml(scratch / paths.PARAMS)
            for section in _NOT_FROM_A_REMOTE.keys() & document.keys():
                for key, value in _NOT_FROM_A_REMOTE[section].items():
                    assign(document, f"{section}.{key}", value)
            write_yaml(folder / paths.PARAMS, document)
    with initialised(folder, profile, game, settings, files) as workspace:
        remote = connect(workspace.root, address)
        if workspace.params().operations.role != "trainer":
            catch_up(workspace, remote)
        yield workspace


def require_training(workspace: Workspace) -> None:
    if workspace.params().operations.role == "emulator":
        raise WanToFightError(
            f"{workspace.root} is an emulator host's, which only collects. Use `collect --hours`, or a trainer."
        )
