"""Starts a flow on this machine."""

from collections.abc import Sequence
from pathlib import Path

from .data.current import current_dataset
from .data.version_pin import open_to_new_data
from .hosts.opening import initialised, require_training
from .workspace import paths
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


def _stored_and_once(folder: Path, settings: Sequence[str]) -> tuple[list[str], list[str]]:
    """An endpoint is for one command, and so is the name of its model."""
    params_for(folder, None, None, settings)
    names = [setting.partition("=")[0].strip() for setting in settings]
    once = ("judge", "judge.endpoint", "judge.model") if {"judge", "judge.endpoint"} & set(names) else ()
    stored = [setting for setting, name in zip(settings, names, strict=True) if name not in once]
    return stored, [setting for setting in settings if setting not in stored]


def launch_evaluation(
    folder: Path, source: Path, game: str | None, settings: Sequence[str], backend: str | None = None
) -> tuple[str, Path]:
    """Score the bundle in `source`. A new workspace gets its game. Gives the run's id and its results."""
    from ..models.bundle import Bundle
    from .stages.candidate import check_draws_game

    bundle, (stored, once) = Bundle.open(source), _stored_and_once(folder, settings)
    if (folder / paths.PARAMS).exists():
        check_game(folder, game)
        game = None
    else:
        info = bundle.cast.game
        game, stored = game or info.name, [f"game.stage={info.variant or 'still'}", *stored]
    with initialised(folder, None, game, stored, {}) as workspace:
        require_training(workspace)
        check_draws_game(workspace, bundle)
        from .evaluation import evaluation

        return evaluation(
            workspace.root, source.resolve(), [*once, *([f"engine.backend={backend}"] if backend else [])]
        ), workspace.root / paths.FULL_REPORT


def launch_ablation(folder: Path, seeds: int, settings: Sequence[str]) -> tuple[str, Path]:
    """Gives the id of the table's run, and its folder."""
    stored, once = _stored_and_once(folder, settings)
    with initialised(folder, None, None, stored, {}) as workspace:
        require_training(workspace)
        from .evaluation import ablation

        return ablation(workspace.root, seeds, once), workspace.root / paths.ABLATIONS
