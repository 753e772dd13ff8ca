"""Starts a flow on this machine."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..episodes.errors import WanToFightError
from .data.current import current_dataset
from .data.version_pin import open_to_new_data
from .hosts.opening import initialised, require_training
from .workspace import paths
from .workspace.naming import SCORING_SECTIONS
from .workspace.workspace import Workspace, check_game, params_for

if TYPE_CHECKING:
    from .stages.evaluating import Outsider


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


def launch_mending(workspace: Workspace, file: Path, hours: float) -> str | None:
    """Collect `hours` of a search's faults and their neighbours, on this machine. Gives the new dataset version."""
    from ..collectors.game_file import load_native
    from ..evaluation.search.faults import Faults
    from .hosts.supply import collect_faults, new_label

    found, params = Faults.read(file), workspace.params()
    if params.operations.role == "trainer":
        raise WanToFightError("A trainer has no game to play the faults in. Collect them on an emulator host.")
    if not found.faults:
        raise WanToFightError(f"{file} holds no faults.")
    # An order that cannot be filled would be tried again by every later collection.
    with load_native(params.game) as game:
        if found.game != game.info:
            raise WanToFightError(f"{file} is of another game, stage, core or ROM than this workspace.")
        for fault in found.faults:
            game.reset(state=fault.state)
    open_to_new_data(workspace)
    return collect_faults(workspace, hours, new_label(), found.traces())


def launch_evaluation(
    folder: Path, source: "Path | Outsider", game: str | None, settings: Sequence[str], short: bool = False
) -> dict[str, Any]:
    """Score a bundle's folder or an outsider, and give what `evaluate --json` prints. No setting is stored."""
    from ..evaluation.reports.summary import verdict
    from ..evaluation.stats.results import PAGE_FILE, Results
    from ..models.bundle import Bundle
    from .stages.drawn_game import check_draws_game

    bundle = Bundle.open(source := source.resolve()) if isinstance(source, Path) else None
    with _for_scoring(folder, game, settings, bundle.cast.game.name if bundle else None) as workspace:
        if bundle:
            check_draws_game(workspace, bundle)
        from .evaluation import evaluate_once, in_flow, report_folder

        run = in_flow("evaluate", lambda: evaluate_once(workspace, source, settings, short))
        results = Results.of(report := report_folder(workspace.root, source, short))
    said = {"mlflow_run": run, "report": report / PAGE_FILE, "verdict": verdict(results), "warnings": results.doubts()}
    return said | results.model_dump(exclude={"format"})


def launch_export(folder: Path, out: Path, game: str | None, settings: Sequence[str], short: bool) -> None:
    if out.exists():
        raise WanToFightError(f"{out} exists. Name a new folder for the suite.")
    with _for_scoring(folder, game, settings, None) as workspace:
        from .evaluation import export_once, in_flow

        in_flow("export", lambda: export_once(workspace, out.resolve(), settings, short))


@contextmanager
def _for_scoring(folder: Path, game: str | None, settings: Sequence[str], usual: str | None) -> Iterator[Workspace]:
    """A new workspace gets `game`, or else the `usual` one."""
    params_for(folder, None, None, settings)
    if exists := (folder / paths.PARAMS).exists():
        check_game(folder, game)
    with initialised(folder, None, None if exists else game or usual, (), {}) as workspace:
        require_training(workspace)
        yield workspace


def launch_ablation(
    folder: Path, seeds: int, settings: Sequence[str], variants: Sequence[str] = (), short: bool = False
) -> tuple[str, Path]:
    """Gives the id of the table's run, and its folder. Settings of training are stored, and those of scoring not."""
    params_for(folder, None, None, settings)
    once = [setting for setting in settings if setting.partition("=")[0].strip().split(".")[0] in SCORING_SECTIONS]
    stored = [setting for setting in settings if setting not in once]
    with initialised(folder, None, None, stored, {}) as workspace:
        require_training(workspace)
        from .evaluation import ablate_once, in_flow

        run = in_flow("ablate", lambda: ablate_once(workspace, seeds, variants, once, short))
        return run, workspace.root / paths.ABLATIONS
