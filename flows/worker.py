"""`worker`: Prefect's process workers for one role, on one workspace."""

import asyncio
import os
import signal
import socket
from contextlib import suppress
from typing import Any

import psutil
from prefect.client.schemas.filters import FlowRunFilter, WorkPoolFilter
from prefect.client.schemas.objects import FlowRun
from prefect.events import emit_event
from prefect.states import Cancelled, Crashed
from prefect.workers.process import ProcessJobConfiguration, ProcessWorker, ProcessWorkerResult

from ..collectors.game_file import load_native
from ..episodes.errors import WanToFightError
from ..episodes.stored import short_hash
from .data.batches import publish
from .data.hosted_game import report_game
from .data.remote import Remote
from .data.stale_batches import retire_stale
from .deployed import WORKSPACE_VARIABLE
from .hosts.dispatch import WORKER_LABEL, requeue
from .hosts.emulator import catch_up
from .hosts.server import QUEUES, Host, hosts_online, pool_name, server, work_queue
from .workspace.processes import ownership, stop_family
from .workspace.workspace import Workspace

_COLLECTIONS_AT_ONCE, _HEARTBEAT_SECONDS = 4, 10


class _Worker(ProcessWorker):
    """Signs each run that it takes, so that it knows its own after a restart."""

    @classmethod
    def __dispatch_key__(cls) -> str:
        """Prefect's own class keeps its place in the registry of worker types."""
        return "wantofight"

    async def run(
        self, flow_run: FlowRun, configuration: ProcessJobConfiguration, task_status: Any = None
    ) -> ProcessWorkerResult:
        await self.client.update_flow_run_labels(flow_run.id, {WORKER_LABEL: self.name})
        result = await super().run(flow_run, configuration, task_status)
        if result.status_code == 0:
            # A suspended run may have sent one more heartbeat. With no event after that, `deploy` has it crashed.
            emit_event(
                "prefect.flow-run.process-ended",
                {"prefect.resource.id": f"prefect.flow-run.{flow_run.id}"},
                related=self._event_related_resources(),
            )
        return result


def serve(workspace: Workspace, role: Host) -> None:
    """Until Ctrl-C or SIGTERM. Runs in hand then stop, and are taken up again at the next start."""
    root, params = workspace.root, workspace.params()
    name, remote = params.operations.name, Remote.of(root)
    if params.operations.role not in (role, "all"):
        raise WanToFightError(f"{root} is the workspace of the {params.operations.role} role. Pass another.")
    if remote is None and params.operations.role != "all":
        raise WanToFightError("A host needs a remote. Give it one with `wantofight init --remote ADDRESS`.")
    if role == "emulator":
        load_native(params.game).close()
        params = catch_up(workspace, remote)
        report_game(root, params)
        retire_stale(root, params)
        publish(root, remote)
    stem = f"{socket.gethostname()}-{short_hash(str(root))[:6]}"
    names = {queue: f"{stem}-{queue}" for host, queue in QUEUES.values() if host == role}
    _take_up_again(name, role, list(names.values()))
    os.environ.update(ownership() | {WORKSPACE_VARIABLE: str(root)})
    workers = [
        _Worker(
            pool_name(name, role),
            sorted({work_queue(job) for job in QUEUES if QUEUES[job] == (role, queue)}),
            worker,
            limit=_COLLECTIONS_AT_ONCE if queue == QUEUES["collect"][1] else 1,
            heartbeat_interval_seconds=_HEARTBEAT_SECONDS,
        )
        for queue, worker in names.items()
    ]
    # A script that starts it in the background has it ignore SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    print(f"Serving {pool_name(name, role)} from {root}. Ctrl-C stops.", flush=True)
    try:
        with suppress(KeyboardInterrupt):
            asyncio.run(_run_all(workers))
    finally:
        for child in psutil.Process().children():
            stop_family(child)


async def _run_all(workers: list[_Worker]) -> None:
    await asyncio.gather(*(worker.start() for worker in workers))


def _take_up_again(name: str, role: Host, workers: list[str]) -> None:
    """The runs that these workers had in hand when they last stopped."""
    with server() as client:
        hosts_online(client, name, "retrain")
        runs = client.read_flow_runs(
            work_pool_filter=WorkPoolFilter.model_validate({"name": {"any_": [pool_name(name, role)]}}),
            flow_run_filter=FlowRunFilter.model_validate(
                {"state": {"type": {"any_": ["PENDING", "RUNNING", "CRASHED", "CANCELLING"]}}}
            ),
        )
        for run in runs:
            if run.labels.get(WORKER_LABEL) in workers and run.state is not None:
                if run.state.is_cancelling():
                    client.set_flow_run_state(run.id, Cancelled(), force=True)
                    continue
                client.set_flow_run_state(run.id, Crashed(message="Its worker stopped."), force=True)
                requeue(client, run)
