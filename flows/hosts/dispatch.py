"""Hands work to workers, follows it, and tries again what crashed or failed."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, cast
from uuid import UUID

import httpx
from prefect.artifacts import create_progress_artifact, update_progress_artifact
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.filters import ArtifactFilter, ArtifactFilterFlowRunId, ArtifactFilterType
from prefect.client.schemas.objects import FlowRun
from prefect.context import FlowRunContext
from prefect.deployments import run_deployment
from prefect.exceptions import ObjectNotFound, Pause, TerminationSignal
from prefect.runtime import flow_run
from prefect.states import AwaitingRetry, Cancelled, Cancelling
from tenacity import Retrying, retry_if_exception, retry_if_result, wait_fixed

from ...episodes.errors import WanToFightError
from ...episodes.progress import Report
from .server import Job, deployment_name, is_away, server

WORKER_LABEL = "wantofight.worker"
_POLL_SECONDS = 2
_RETRY_SECONDS = (10, 30, 60, 120)


def submit(name: str, job: Job, parameters: Mapping[str, Any], label: str | None = None) -> UUID:
    """A `label` that this flow run has used before gives the same run again, which goes on if it was cancelled."""
    key = None if label is None else f"{flow_run.id}-{label}"
    with server() as client:
        run = run_deployment(
            deployment_name(name, job), parameters=dict(parameters), flow_run_name=label, idempotency_key=key, timeout=0
        )
        if (state := cast(FlowRun, run).state) is not None and (state.is_cancelled() or state.is_cancelling()):
            requeue(client, cast(FlowRun, run))
    return cast(FlowRun, run).id


def remembered(name: str, count: Callable[[], int]) -> int:
    """A second try of this flow run gets what the first one counted."""
    with server() as client:
        run, label = client.read_flow_run(UUID(flow_run.id)), f"wantofight.{name}"
        value = cast(int, run.labels.get(label)) or count()
        client.update_flow_run_labels(run.id, {label: value})
    return value


def share_done(client: SyncPrefectClient, run: FlowRun) -> float:
    if run.state and run.state.is_completed():
        return 1
    progress = ArtifactFilter(
        flow_run_id=ArtifactFilterFlowRunId(any_=[run.id]), type=ArtifactFilterType(any_=["progress"])
    )
    return max(
        (cast(float, artifact.data) / 100 for artifact in client.read_artifacts(artifact_filter=progress)), default=0
    )


def progress_report() -> Report:
    """Shows on this flow run's page. It is not worth failing for. A run that has been suspended stops in it."""
    artifact, shown_at = cast(UUID, create_progress_artifact(0.0)), time.monotonic()

    def report(share: float) -> None:
        nonlocal shown_at
        stop_if_suspended()
        if share == 1 or time.monotonic() - shown_at >= _POLL_SECONDS:
            with suppress(httpx.HTTPError):
                # Prefect's list of artifacts shows the description, and not the value.
                update_progress_artifact(artifact, 100 * share, f"{share:.0%} done")
            shown_at = time.monotonic()

    return report


def stop_if_suspended() -> None:
    """Prefect itself looks only between tasks, which can be hours apart."""
    if (context := FlowRunContext.get()) is not None:
        context.flow_run_suspension_request.raise_if_requested()


def has_ended(run: str) -> bool:
    """An earlier try of this flow run has. One that the server does not know may be live on another."""
    if run == flow_run.id:
        return True
    with suppress(ObjectNotFound, httpx.HTTPError), get_client(sync_client=True) as client:
        state = client.read_flow_run(UUID(run)).state
        return state is not None and state.is_final()
    return False


def is_cancelled() -> bool:
    """This flow run. A worker that stops sends the same signal."""
    with suppress(WanToFightError, httpx.HTTPError), server() as client:
        state = client.read_flow_run(UUID(flow_run.id)).state
        return state is not None and (state.is_cancelling() or state.is_cancelled())
    return False


def cancel(client: SyncPrefectClient, runs: Sequence[UUID]) -> None:
    for run in map(client.read_flow_run, runs):
        if run.state and not run.state.is_final():
            # A run that waits for another try has no worker to finish its cancelling.
            client.set_flow_run_state(run.id, Cancelled() if run.state.is_scheduled() else Cancelling())


def requeue(client: SyncPrefectClient, run: FlowRun, seconds: float = 0) -> bool:
    """Unless it has had its tries. Its worker's label is cleared, or on restarting that worker would take it back."""
    client.update_flow_run_labels(run.id, {WORKER_LABEL: ""})
    if run.run_count > len(_RETRY_SECONDS):
        return False
    client.set_flow_run_state(
        run.id, AwaitingRetry(scheduled_time=datetime.now(UTC) + timedelta(seconds=seconds)), True
    )
    return True


def follow(runs: Sequence[UUID], report: Report = lambda _: None, retry: bool = True) -> None:
    """Until all have completed. Ctrl-C, or cancelling the flow that follows them, cancels them.

    If that flow is suspended, those in hand finish. The others are cancelled, and `submit` queues them again.
    """
    waiting, tries = list(runs), dict.fromkeys(runs, 0)

    def still_waiting(client: SyncPrefectClient) -> list[UUID]:
        stop_if_suspended()
        seen = [client.read_flow_run(run) for run in waiting]
        report((len(runs) - len(seen) + sum(share_done(client, run) for run in seen)) / len(runs))
        waiting[:] = [run.id for run in seen if not _has_ended(client, run, tries if retry else None)]
        return waiting

    with server() as client:
        try:
            # The work goes on while the server is away.
            unfinished = retry_if_result(bool) | retry_if_exception(is_away)
            Retrying(retry=unfinished, wait=wait_fixed(_POLL_SECONDS))(still_waiting, client)
        except (KeyboardInterrupt, TerminationSignal) as stop:
            if isinstance(stop, KeyboardInterrupt) or is_cancelled():
                cancel(client, waiting)
            raise
        except Pause:
            cancel(client, [run for run in waiting if (s := client.read_flow_run(run).state) and s.is_scheduled()])
            raise


def _has_ended(client: SyncPrefectClient, run: FlowRun, tries: dict[UUID, int] | None) -> bool:
    if (state := run.state) is None or not state.is_final() or state.is_completed():
        return state is not None and state.is_completed()
    if tries is not None and not state.is_cancelled() and tries[run.id] < len(_RETRY_SECONDS):
        tries[run.id] += 1
        if requeue(client, run, _RETRY_SECONDS[tries[run.id] - 1]):
            return False
    raise WanToFightError(f"Run {run.name} ended as {state.name}. {state.message or ''}".strip())
