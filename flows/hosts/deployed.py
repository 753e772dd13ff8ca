"""The flows that workers run. Each finds its worker's workspace in the environment, and imports only what it needs."""

import os
from pathlib import Path
from typing import Annotated, Any

from prefect import flow
from prefect.client.schemas.objects import State
from prefect.exceptions import TerminationSignal
from prefect.runtime import flow_run
from prefect.states import Cancelled, Completed
from pydantic import Field

from ...episodes.stored import short_hash
from ..config import MOST_HOURS, Hours
from ..launch import Busy, initialised
from ..orders import Order
from ..params import parse_params
from ..processes import end_with_owner
from ..sharing.batches import mend
from ..workspace import Workspace
from .dispatch import is_cancelled, progress_report
from .emulator import check_game_code, drop_order, fill_orders, render
from .supply import collect_hours

WORKSPACE_VARIABLE = "WANTOFIGHT_WORKSPACE"


def _workspace() -> Workspace:
    end_with_owner()
    workspace = Workspace.open(Path(os.environ[WORKSPACE_VARIABLE]))
    mend(workspace.root)
    return workspace


@flow(name="wantofight-collect")
def collect(hours: Annotated[float, Field(gt=0, le=MOST_HOURS)] = 1) -> State[Any]:
    """Add this many hours of play to the dataset, shared among the emulator hosts that are online."""
    # A second try of this run must name the same batches.
    label = short_hash(flow_run.id)
    version = collect_hours(_workspace(), hours, label, True, progress_report())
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


@flow(name="wantofight-retrain")
def retrain(hours: Hours = 0, from_scratch: bool = False) -> State[Any]:
    """Collect this many hours, train on what is new, and promote the engine if it is better."""
    from ..retraining import retrain_once

    try:
        with initialised(_workspace().root, None, None, (), {}) as workspace:
            return Completed(message=retrain_once(workspace, hours, from_scratch).text)
    except Busy as error:
        return Cancelled(name="Skipped", message=str(error))
