"""Gets what needs the game: from the remote if it is there, and otherwise from this machine or a host."""

import secrets
from datetime import UTC, datetime
from pathlib import Path

from ...collectors.rollouts.mending import Trace
from ...episodes.errors import WanToFightError
from ...episodes.progress import Report
from ..data.batches import fetch, gathered, is_here, publish, publish_version, read_ledger
from ..data.ledger import Ledger, Version
from ..data.orders import (
    Order,
    bots_order,
    hourly_orders,
    latest_recipe,
    playback_order,
    recorded_batches,
    recorded_minutes,
)
from ..data.remote import Remote
from ..stages.runner import RENDER_FILE
from ..stages.table import RENDERED
from ..workspace.workspace import Workspace
from .dispatch import follow, remembered, submit
from .emulator import fill_orders, game_code, render_key
from .server import require_hosts, server


def new_label() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


def _hosts(workspace: Workspace) -> int:
    with server() as client:
        return require_hosts(client, workspace.params().operations.name, "batch")


def _order_from_hosts(workspace: Workspace, orders: list[Order], report: Report = lambda _: None) -> None:
    name, code = workspace.params().operations.name, game_code(workspace)
    follow(
        [
            submit(name, "batch", {"order": order.model_dump(mode="json"), "code": code}, order.batch)
            for order in orders
        ],
        report,
    )


def collect_hours(
    workspace: Workspace, hours: float, label: str, on_hosts: bool, report: Report = lambda _: None
) -> str | None:
    """Add that much play to the dataset, and give the first version that has it."""
    root, params, remote = workspace.root, workspace.params(), Remote.of(workspace.root)
    publish(root, remote)
    hosts = remembered("hosts", lambda: _hosts(workspace)) if on_hosts else 1
    orders = hourly_orders(root, params, hours, label, hosts)
    (_order_from_hosts if on_hosts else fill_orders)(workspace, orders, report)
    return _version_with(workspace, orders)


def collect_faults(workspace: Workspace, hours: float, label: str, faults: tuple[Trace, ...]) -> str | None:
    """As `collect_hours`, of those traces and their neighbours, on this machine."""
    orders = hourly_orders(workspace.root, workspace.params(), hours, label, faults=faults)
    fill_orders(workspace, orders)
    return _version_with(workspace, orders)


def _version_with(workspace: Workspace, orders: list[Order]) -> str | None:
    """Publish, and give the first version that has the batches of these filled orders."""
    root, params, remote = workspace.root, workspace.params(), Remote.of(workspace.root)
    latest, added = publish_version(root, remote, latest_recipe(root, params)), {order.batch for order in orders}
    manifests = (version.manifest for version in Ledger(root).all(Version))
    return next((one.version for one in manifests if added <= {entry.name for entry in one.batches}), latest)


def supply(workspace: Workspace, stage: str, remote: Remote | None) -> None:
    """Before `stage` runs. Where this machine has the game, the stage itself collects what is still lacking."""
    root, params = workspace.root, workspace.params()
    trainer = params.operations.role == "trainer"
    if remote is None:
        if trainer:
            raise WanToFightError("A trainer needs a remote. Give it one with `wantofight init --remote ADDRESS`.")
        return
    order = None
    if stage == "code":
        read_ledger(remote)
    elif stage == "recordings":
        fetch(remote, gathered(root, params))
        if not params.dataset.version:
            order = bots_order(root, params, recorded_minutes(root, recorded_batches(root, params)))
    elif stage == "playback" and not params.dataset.version:
        order = playback_order(root, params, workspace.work_folder(stage).name)
    elif stage in RENDERED and trainer:
        _get_render(workspace, stage, remote, workspace.work_folder(stage))
    if order is not None and not is_here(root, order.batch):
        publish(root, remote)
        if trainer and not Ledger(root).record_of(order.batch).exists():
            _hosts(workspace)
            _order_from_hosts(workspace, [order])
            read_ledger(remote)
        if Ledger(root).record_of(order.batch).exists():
            fetch(remote, [order.batch])
    if stage == "playback":
        # Hosts may have published more since the run began.
        fetch(remote, gathered(root, params))


def _get_render(workspace: Workspace, stage: str, remote: Remote, folder: Path) -> None:
    if (folder / RENDER_FILE).exists():
        return
    if not remote.has(f"{render_key(folder.name)}/{RENDER_FILE}"):
        _hosts(workspace)
        params, code = workspace.params(), game_code(workspace)
        parameters = {"stage": stage, "folder": folder.name, "params": params.model_dump(mode="json"), "code": code}
        follow([submit(params.operations.name, "render", parameters, folder.name)])
    remote.get(render_key(folder.name), [RENDER_FILE], folder)
