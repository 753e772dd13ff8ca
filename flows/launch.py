"""Starts a flow on this machine."""

from collections.abc import Sequence
from pathlib import Path

from .data.current import current_dataset
from .data.version_pin import open_to_new_data
from .hosts.opening import initialised, require_training
from .workspace import paths
from .workspace.naming import SCORING_SECTIONS
from .workspace.workspace import Workspace, check_game, params_for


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
        return current_dataset(workspace).version
    from .hosts.supply import collect_hours, new_label

    return collect_hours(workspace, hours, new_label(), on_hosts=False)


def launch_evaluation(
    folder: Path, source: Path, game: str | None, settings: Sequence[str], backend: str | None = None
) -> tuple[str, Path]:
    """Score the bundle in `source`. A new workspace gets its game, and no setting is stored.

    Gives the run's id and its results.
    """
    from ..models.bundle import Bundle
    from .stages.candidate import check_draws_game

    bundle = Bundle.open(source)
    params_for(folder, None, None, settings)
    if (folder / paths.PARAMS).exists():
        check_game(folder, game)
        game = None
    else:
        game = game or bundle.cast.game.name
    with initialised(folder, None, game, (), {}) as workspace:
        require_training(workspace)
        check_draws_game(workspace, bundle)
        from .evaluation import evaluation

        return evaluation(
            workspace.root, source.resolve(), [*settings, *([f"engine.backend={backend}"] if backend else [])]
        ), workspace.root / paths.FULL_REPORT


def launch_ablation(folder: Path, seeds: int, settings: Sequence[str]) -> tuple[str, Path]:
    """Gives the id of the table's run, and its folder. Settings of training are stored, and those of scoring not."""
    params_for(folder, None, None, settings)
    once = [setting for setting in settings if setting.partition("=")[0].strip().split(".")[0] in SCORING_SECTIONS]
    stored = [setting for setting in settings if setting not in once]
    with initialised(folder, None, None, stored, {}) as workspace:
        require_training(workspace)
        from .evaluation import ablation

        return ablation(workspace.root, seeds, once), workspace.root / paths.ABLATIONS
