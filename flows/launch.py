"""Gets a workspace ready and starts a flow on it, one run at a time."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ..collectors.game_file import load_game
from ..episodes.errors import WanToFightError
from . import paths
from .environment import configure
from .versioning import initialise
from .workspace import Workspace, game_in, params_for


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
            raise WanToFightError(f"Another run is using {folder}. Wait for it, or pass another --workspace.") from None
        workspace = Workspace.prepare(folder, profile, game, settings, files)
        configure(workspace.root)
        initialise(workspace.root)
        yield workspace


def launch(workspace: Workspace, until: str | None) -> str:
    """Run the flow, and return the id of its MLflow run."""
    if until is not None:
        workspace.stage(until)
    # Prefect reads its settings on import, so this waits for `configure`.
    from .pipeline import pipeline

    return pipeline(workspace.root, until)


def launch_evaluation(folder: Path, source: Path, game: str | None, settings: Sequence[str]) -> tuple[str, Path]:
    """Score the engine in `source`. A new workspace gets its game and size. Gives the run's id and its results."""
    from ..models.bundle import Bundle
    from ..models.weights import best_device
    from .engines import find_bundle

    bundle = Bundle.load(find_bundle(source), best_device())
    info, size = bundle.cast.game, bundle.streamer.codec.size
    if (folder / paths.PARAMS).exists():
        if game is not None and game_in(folder, game) != (own := params_for(folder, None).game.name):
            raise WanToFightError(f"{folder} is a workspace for {own}. Score on {game} in another --workspace.")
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
        config = workspace.params().game
        with load_game(config.name, config.size, config.stage) as opened:
            if (opened.info, opened.size) != (info, size) or not set(opened.portraits) <= set(bundle.identities):
                raise WanToFightError(
                    f"The engine draws {info.name} at {size[0]}x{size[1]}, and {folder} has another game, size or "
                    "cast. Pass a new --workspace, and --game if the game is not built in."
                )
        from .evaluation import evaluation

        return evaluation(workspace.root, source.resolve()), workspace.root / paths.FULL_REPORT


def launch_ablation(folder: Path, seeds: int, settings: Sequence[str]) -> tuple[str, Path]:
    """Gives the id of the table's run, and its folder."""
    with initialised(folder, None, None, settings, {}) as workspace:
        from .evaluation import ablation

        return ablation(workspace.root, seeds), workspace.root / paths.ABLATIONS
