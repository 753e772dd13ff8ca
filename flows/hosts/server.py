"""The Prefect server in PREFECT_API_URL, and the names of what `deploy` puts on it."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import httpx
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.objects import WorkerStatus
from prefect.exceptions import ObjectNotFound
from tenacity import RetryError, retry, retry_if_not_result, stop_after_attempt, wait_fixed

from ...episodes.errors import WanToFightError

Job = Literal["collect", "batch", "render", "search", "retrain", "evaluate", "ablate"]
Host = Literal["emulator", "trainer"]
QUEUES: dict[Job, tuple[Host, str]] = {
    "collect": ("emulator", "collections"),
    "batch": ("emulator", "game"),
    "render": ("emulator", "game"),
    "search": ("emulator", "game"),
    "retrain": ("trainer", "training"),
    "evaluate": ("trainer", "training"),
    "ablate": ("trainer", "training"),
}
"""A collection only waits for its batches. In their queue, it would hold the one place that they need."""
INTERNAL: tuple[Job, ...] = ("batch", "render", "search")
"""Other flows start these, and people do not."""
RETRAINING_QUEUE = "retraining"
"""Retraining alone waits in this one, which lets one run through at a time. The worker for `training` serves it."""
_PATIENCE_SECONDS = 90


def pool_name(name: str, role: Host) -> str:
    return f"{name}-{role}"


def work_queue(job: Job) -> str:
    return RETRAINING_QUEUE if job == "retrain" else QUEUES[job][1]


def deployment_title(name: str, job: Job) -> str:
    return f"{name}-internal-{job}" if job in INTERNAL else f"{name}-{job}"


def deployment_name(name: str, job: Job) -> str:
    return f"wantofight-{job}/{deployment_title(name, job)}"


def is_away(error: BaseException) -> bool:
    """A server whose database is locked answers 503, and a proxy whose server is down 502 or 504."""
    busy = isinstance(error, httpx.HTTPStatusError) and error.response.status_code in (502, 503, 504)
    return busy or isinstance(error, httpx.TransportError)


@contextmanager
def server() -> Iterator[SyncPrefectClient]:
    if not (address := os.environ.get("PREFECT_API_URL")):
        raise WanToFightError(
            "This needs a Prefect server in PREFECT_API_URL. On one machine, `wantofight ui` starts one and prints it."
        )
    try:
        with get_client(sync_client=True) as client:
            yield client
    except httpx.HTTPStatusError as error:
        if error.response.status_code in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
            raise WanToFightError(f"Prefect at {address} refused us. Check PREFECT_API_AUTH_STRING.") from None
        if is_away(error):
            raise WanToFightError(f"Prefect at {address} is too busy to answer. Run again in a while.") from None
        raise
    except httpx.TransportError as error:
        raise WanToFightError(f"Prefect at {address} does not answer: {error}. Start it, and run again.") from None


def hosts_online(client: SyncPrefectClient, name: str, job: Job) -> int:
    """The workers that take that job. Prefect calls one offline after three missed heartbeats."""
    role, queue = QUEUES[job]
    try:
        client.read_deployment_by_name(deployment_name(name, job))
        workers = client.read_workers_for_work_pool(pool_name(name, role))
    except ObjectNotFound:
        raise WanToFightError(f"The server has no deployments named {name}. Run `wantofight deploy`.") from None
    return sum(worker.status == WorkerStatus.ONLINE and worker.name.endswith(f"-{queue}") for worker in workers)


def require_hosts(client: SyncPrefectClient, name: str, job: Job) -> int:
    """A worker that has just been started takes a while to report, so this waits for one."""
    role = QUEUES[job][0]
    if count := hosts_online(client, name, job):
        return count
    print(f"Waiting for the {role} worker to come online.", file=sys.stderr, flush=True)
    try:
        return _await_hosts(client, name, job)
    except RetryError:
        raise WanToFightError(
            f"No {role} worker is online. Start one with `wantofight worker --role {role}`."
        ) from None


@retry(retry=retry_if_not_result(bool), wait=wait_fixed(1), stop=stop_after_attempt(_PATIENCE_SECONDS))
def _await_hosts(client: SyncPrefectClient, name: str, job: Job) -> int:
    return hosts_online(client, name, job)
