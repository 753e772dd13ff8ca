"""Gets a workspace ready and starts a flow on it, one run at a time."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock, Timeout

from ..collectors.game_file import load_game
from ..episodes.cast import Cast
from ..episodes.errors import WanToFightError
from ..episodes.stored import atomic
from . import paths
from .environment import configure
from .processes import leaving_no_orphans
from .sharing.batches import mend
from .sharing.handover import TrainerState, state_key
from .sharing.remote import connect
from .versioning import initialise, mend_lock
from .workspace import Workspace, check_game, params_for


class Busy(WanToFightError):
    """Another run has the workspace."""


@contextmanager
def initialised(
    folder: Path, profile: str | None, game: str | None, settings: Sequence[str], files: Mapping[str, str]
) -> Iterator[Workspace]:
    """The workspace with those values, locked so that no other run changes them."""
    if not (folder / paths.PARAMS).exists():
        # Before the lock makes the folder, so that bad values leave nothing behind.
        Workspace.prepare(folder, profile, game, settings, files)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(folder / paths.WORK / "run.lock", timeout=0))
        except Timeout:
            raise Busy(f"Another run is using {folder}. Wait for it, or pass another --workspace.") from None
        workspace = Workspace.prepare(folder, profile, game, settings, files)
        configure(workspace.root)
        stack.enter_context(leaving_no_orphans())
        initialise(workspace.root)
        mend(workspace.root)
        mend_lock(workspace.root)
        yield workspace


@contextmanager
def joined(
    folder: Path, address: str, profile: str | None, game: str | None, settings: Sequence[str], files: Mapping[str, str]
) -> Iterator[Workspace]:
    """As `initialised`, with that remote. A new workspace with no `profile` gets the parameters last retrained with."""
    configure(folder.resolve())
    with TemporaryDirectory() as name:
        # Somewhere else first, so that a remote that cannot be reached leaves nothing behind.
        initialise(scratch := Path(name))
        remote = connect(scratch, address)
        if profile is None and not (folder / paths.PARAMS).exists():
            own = params_for(folder, None, None, settings).operations
            if (state := remote.read(TrainerState, state_key(own.name))) is not None:
                (scratch / paths.PARAMS).write_text(state.params, encoding="utf-8")
                params_for(scratch, None, None, settings := [f"operations.role={own.role}", *settings])
                with atomic(folder / paths.PARAMS) as partial:
                    partial.write_text(state.params, encoding="utf-8")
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
    if workspace.params().operations.role != "emulator":
        launch(workspace, "playback", hours)
        return workspace.manifest().version
    from .hosts.supply import collect_hours, new_label

    return collect_hours(workspace, hours, new_label(), on_hosts=False)


def launch_evaluation(folder: Path, source: Path, game: str | None, settings: Sequence[str]) -> tuple[str, Path]:
    """Score the engine in `source`. A new workspace gets its game and size. Gives the run's id and its results."""
    from ..models.bundle import Bundle
    from ..models.weights import best_device
    from .engines import find_bundle

    bundle = Bundle.load(find_bundle(source), best_device())
    info, size = bundle.cast.game, bundle.streamer.codec.size
    if (folder / paths.PARAMS).exists():
        check_game(folder, game)
        game = None
    else:
        game, patch = game or info.name, list(bundle.streamer.transformer.config.patch)
        settings = [
            f"game.size={list(size)}",
            f"transformer.patch={patch}",
            f"game.stage={info.variant or 'still'}",
            *settings,
        ]
    with initialised(folder, None, game, settings, {}) as workspace:
        require_training(workspace)
        cast = _cast_of(workspace)
        if (cast.game, workspace.params().game.size) != (info, size) or not set(cast.portraits) <= set(
            bundle.identities
        ):
            raise WanToFightError(
                f"The engine draws {info.name} at {size[0]}x{size[1]}, and {folder} has another game, size or "
                "cast. Pass a new --workspace, and --game if the game is not built in."
            )
        from .evaluation import evaluation

        return evaluation(workspace.root, source.resolve()), workspace.root / paths.FULL_REPORT


def _cast_of(workspace: Workspace) -> Cast:
    if (params := workspace.params()).operations.role == "trainer":
        return Cast.load(workspace.root / paths.CAST)
    with load_game(params.game.name, params.game.size, params.game.stage) as opened:
        return Cast(opened.info, opened.portraits, [])


def launch_ablation(folder: Path, seeds: int, settings: Sequence[str]) -> tuple[str, Path]:
    """Gives the id of the table's run, and its folder."""
    with initialised(folder, None, None, settings, {}) as workspace:
        require_training(workspace)
        if any((workspace.root / paths.WARM_START).iterdir()):
            raise WanToFightError(
                f"Variants get equal steps, and this model began from a champion. Empty {folder / paths.WARM_START}."
            )
        from .evaluation import ablation

        return ablation(workspace.root, seeds), workspace.root / paths.ABLATIONS
