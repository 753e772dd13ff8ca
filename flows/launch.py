"""Gets a workspace ready and starts a flow on it, one run at a time."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from ..collectors.game_file import ARENA, BUILT_IN, load_game
from ..episodes.cast import Cast
from ..episodes.errors import WanToFightError
from ..episodes.yaml_file import read_yaml, write_yaml
from . import paths
from .environment import configure
from .ledger import Ledger
from .locking import locked
from .params import assign
from .processes import leaving_no_orphans
from .sharing.batches import mend, read_ledger
from .sharing.handover import latest_state
from .sharing.remote import connect
from .version_pin import open_to_new_data
from .versioning import initialise, mend_lock
from .workspace import Workspace, check_folder, check_game, is_workspace, own_name, params_for

if TYPE_CHECKING:
    from ..models.bundle import Bundle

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
        workspace = Workspace.prepare(folder, profile, game, settings, files)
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
        if theirs and params.operations.role != "trainer" and own_name(game or params.game.name) not in theirs:
            raise WanToFightError(f"That remote holds {', '.join(theirs)}. Pass that --game, or use another remote.")
        if state:
            document = read_yaml(scratch / paths.PARAMS)
            for section in _NOT_FROM_A_REMOTE.keys() & document.keys():
                for key, value in _NOT_FROM_A_REMOTE[section].items():
                    assign(document, f"{section}.{key}", value)
            write_yaml(folder / paths.PARAMS, document)
    with initialised(folder, profile, game, settings, files) as workspace:
        connect(workspace.root, address)
        yield workspace


def require_training(workspace: Workspace) -> None:
    if workspace.params().operations.role == "emulator":
        raise WanToFightError(
            f"{workspace.root} is an emulator host's, which only collects. Use `collect --hours`, or a trainer."
        )


def launch(workspace: Workspace, until: str | None, hours: float = 0) -> str:
    """Run the flow, and return the id of its MLflow run."""
    require_training(workspace)
    if until is not None:
        workspace.stage(until)
    # Prefect reads its settings on import, so this waits for `configure`.
    from .pipeline import pipeline

    return pipeline(workspace.root, until, hours)


def launch_collection(workspace: Workspace, hours: float) -> str | None:
    """Gives the new dataset version."""
    open_to_new_data(workspace)
    if workspace.params().operations.role != "emulator":
        launch(workspace, "playback", hours)
        return workspace.manifest().version
    from .hosts.supply import collect_hours, new_label

    return collect_hours(workspace, hours, new_label(), on_hosts=False)


def _stored_and_once(folder: Path, settings: Sequence[str]) -> tuple[list[str], list[str]]:
    """An endpoint is for one command, and so is the name of its model."""
    params_for(folder, None, None, settings)
    names = [setting.partition("=")[0].strip() for setting in settings]
    once = ("judge", "judge.endpoint", "judge.model") if {"judge", "judge.endpoint"} & set(names) else ()
    stored = [setting for setting, name in zip(settings, names, strict=True) if name not in once]
    return stored, [setting for setting in settings if setting not in stored]


def launch_evaluation(folder: Path, source: Path, game: str | None, settings: Sequence[str]) -> tuple[str, Path]:
    """Score the bundle in `source`. A new workspace gets its game. Gives the run's id and its results."""
    from ..models.bundle import Bundle
    from ..models.weights import best_device

    bundle, (stored, once) = Bundle.load(source, best_device()), _stored_and_once(folder, settings)
    if (folder / paths.PARAMS).exists():
        check_game(folder, game)
        game = None
    else:
        info = bundle.cast.game
        game, stored = game or info.name, [f"game.stage={info.variant or 'still'}", *stored]
    with initialised(folder, None, game, stored, {}) as workspace:
        check_draws_game(workspace, bundle)
        from .evaluation import evaluation

        return evaluation(workspace.root, source.resolve(), once), workspace.root / paths.FULL_REPORT


def check_draws_game(workspace: Workspace, bundle: "Bundle") -> None:
    require_training(workspace)
    if (params := workspace.params()).operations.role == "trainer":
        cast = Cast.load(workspace.root / paths.CAST)
    else:
        with load_game(params.game.name, params.game.size, params.game.stage) as opened:
            cast = Cast(opened.info, opened.portraits, [])
    if cast.game != bundle.cast.game or not set(cast.portraits) <= set(bundle.identities):
        raise WanToFightError(
            f"The engine draws {bundle.cast.game.name}, and {workspace.root} has another game, stage or cast. "
            "Pass a new --workspace, and --game if the game is not built in."
        )


def launch_ablation(folder: Path, seeds: int, settings: Sequence[str]) -> tuple[str, Path]:
    """Gives the id of the table's run, and its folder."""
    stored, once = _stored_and_once(folder, settings)
    with initialised(folder, None, None, stored, {}) as workspace:
        require_training(workspace)
        from .evaluation import ablation

        return ablation(workspace.root, seeds, once), workspace.root / paths.ABLATIONS
