"""The flows that workers run. Each finds its worker's workspace in the environment, and imports only what it needs."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from prefect import flow
from prefect.client.schemas.objects import State
from prefect.exceptions import TerminationSignal
from prefect.runtime import flow_run
from prefect.states import Cancelled, Completed
from pydantic import Field

from ..episodes.stored import short_hash
from .data.batches import mend
from .data.orders import Order
from .data.version_pin import open_to_new_data
from .hosts.dispatch import is_cancelled, progress_report
from .hosts.emulator import check_game_code, drop_order, fill_orders, render
from .hosts.opening import initialised
from .hosts.supply import collect_hours
from .tracking.announcing import announce_dataset, name_flow_run
from .workspace.config import MOST_HOURS, Hours
from .workspace.locking import Busy
from .workspace.params import parse_params
from .workspace.processes import end_with_owner
from .workspace.workspace import Workspace

WORKSPACE_VARIABLE = "WANTOFIGHT_WORKSPACE"


def _workspace() -> Workspace:
    end_with_owner()
    workspace = Workspace.open(Path(os.environ[WORKSPACE_VARIABLE]))
    mend(workspace.root)
    return workspace


@flow(name="wantofight-collect")
def collect(hours: Annotated[float, Field(gt=0, le=MOST_HOURS)] = 1) -> State[Any]:
    """Add this many hours of play to the dataset, shared among the emulator hosts that are online."""
    name_flow_run(f"collect-{hours}-hours")
    # A second try of this run must name the same batches.
    label = short_hash(flow_run.id)
    open_to_new_data(workspace := _workspace())
    if version := collect_hours(workspace, hours, label, True, progress_report()):
        announce_dataset(version)
    return Completed(message=f"The dataset is now version {version}.")


@flow(name="wantofight-batch")
def batch(order: Order, code: str) -> None:
    """One host's part of a collection. `wantofight-collect` and trainers start these."""
    check_game_code(workspace := _workspace(), code)
    try:
        fill_orders(workspace, [order], progress_report())
    except TerminationSignal:
        if is_cancelled():
            drop_order(workspace.root, order)
        raise


@flow(name="wantofight-render")
def render_stage(
    stage: str, folder: Annotated[str, Field(pattern=r"^\w+-\w+$")], params: dict[str, Any], code: str
) -> None:
    """Ground truth from the real game, for a trainer that has none. Trainers start these."""
    check_game_code(workspace := _workspace(), code)
    render(workspace, stage, folder, parse_params(params))


@flow(name="wantofight-search")
def search(name: Annotated[str, Field(pattern=r"^\w+$")], code: str) -> None:
    """Look for an engine's faults beside the real game. Trainers start these."""
    from .hosts.searching import search_for_trainer

    check_game_code(workspace := _workspace(), code)
    search_for_trainer(workspace, name)


@flow(name="wantofight-retrain")
def retrain(hours: Hours = 0, from_scratch: bool = False) -> State[Any]:
    """Collect this many hours, train on what is new, and promote the engine if it is better."""
    from .retraining import retrain_once

    return _alone("retrain", lambda workspace: retrain_once(workspace, hours, from_scratch).text)


@flow(name="wantofight-evaluate")
def evaluate(engine: str | None = None) -> State[Any]:
    """Score an engine in full: models:/NAME@champion, a name that `wantofight engines` lists, or the trainer's own."""
    from .evaluation import evaluate_once
    from .tracking.engines import find_engine

    def score(workspace: Workspace) -> str:
        source = find_engine(Path(engine) if engine else None, workspace.root)
        return f"The scores are in MLflow run {evaluate_once(workspace, source)}."

    return _alone("evaluate", score)


@flow(name="wantofight-ablate")
def ablate(
    seeds: Annotated[int, Field(ge=1, le=20)] = 1, variants: tuple[str, ...] = (), short: bool = False
) -> State[Any]:
    """Train and score variants, each from this many seeds. Each is NAME:section.name=value. None means the paper's."""
    from .evaluation import ablate_once

    def compare(workspace: Workspace) -> str:
        return f"The table is in MLflow run {ablate_once(workspace, seeds, variants, short=short)}."

    return _alone("ablate", compare)


def _alone(name: str, work: Callable[[Workspace], str]) -> State[Any]:
    name_flow_run(name)
    try:
        with initialised(_workspace().root, None, None, (), {}) as workspace:
            return Completed(message=work(workspace))
    except Busy as error:
        return Cancelled(name="Skipped", message=str(error))
