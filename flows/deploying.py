"""`deploy`: the pools, deployments, schedule and automation. Each is found by its name, so running it again updates."""

from datetime import timedelta
from typing import Any, get_args

from prefect import Flow
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.client.schemas.filters import FlowFilter, WorkPoolFilter
from prefect.client.schemas.objects import StateType
from prefect.client.schemas.schedules import CronSchedule
from prefect.events.actions import ChangeFlowRunState
from prefect.events.schemas.automations import AutomationCore, EventTrigger, Posture
from prefect.events.schemas.events import ResourceSpecification
from prefect.exceptions import ObjectAlreadyExists
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType
from prefect.workers.process import ProcessWorker

from ..episodes.errors import WanToFightError
from . import deployed
from .hosts.server import INTERNAL, QUEUES, Host, Job, deployment_name, deployment_title, pool_name, server, work_queue
from .workspace.config import OperationsConfig

_FLOWS: dict[Job, Flow[Any, Any]] = {
    "collect": deployed.collect,
    "batch": deployed.batch,
    "render": deployed.render_stage,
    "search": deployed.search,
    "retrain": deployed.retrain,
    "evaluate": deployed.evaluate,
    "ablate": deployed.ablate,
}
_SILENCE = timedelta(seconds=90)
"""Three of a flow run's heartbeats."""


def check_cron(cron: str | None) -> None:
    try:
        if cron is not None:
            CronSchedule(cron=cron)
    except ValueError:
        raise WanToFightError(f"{cron!r} is no cron schedule. Give five fields, such as '0 3 * * *'.") from None


def deploy(config: OperationsConfig) -> list[str]:
    """Gives the deployments' names."""
    check_cron(config.cron)
    with server() as client:
        for role in get_args(Host):
            template = ProcessWorker.get_default_base_job_template()
            try:
                client.create_work_pool(
                    WorkPoolCreate(name=pool_name(config.name, role), type="process", base_job_template=template)
                )
            except ObjectAlreadyExists:
                continue
        for job, flow in _FLOWS.items():
            role, options = QUEUES[job][0], dict[str, Any]()
            if job == "retrain":
                parameters = {"hours": config.hours}
                schedules = [Cron(config.cron, timezone=config.timezone, parameters=parameters)] if config.cron else []
                options = {"schedules": schedules}
            deployment: Any = flow.to_deployment(
                deployment_title(config.name, job),
                tags=["internal"] if job in INTERNAL else [],
                work_pool_name=pool_name(config.name, role),
                work_queue_name=work_queue(job),
                entrypoint_type=EntrypointType.MODULE_PATH,
                **options,
            )
            deployment.apply()
        _retrain_one_at_a_time(client, config.name)
        _drop_untitled(client, config.name)
        _crash_the_silent(client, config.name)
    return [deployment_name(config.name, job) for job in _FLOWS]


def _retrain_one_at_a_time(client: SyncPrefectClient, name: str) -> None:
    """By a limit on the queue, for which the server counts the runs in its database.

    A limit on the deployment is a lease in the server's memory, and a run that outlives a restart is cancelled.
    """
    queue = client.read_work_queue_by_name(work_queue("retrain"), pool_name(name, "trainer"))
    client.update_work_queue(queue.id, concurrency_limit=1)


def _drop_untitled(client: SyncPrefectClient, name: str) -> None:
    """Before format 4 all were titled `name`. One that stayed would keep its schedule."""
    pools = WorkPoolFilter.model_validate({"name": {"any_": [pool_name(name, role) for role in get_args(Host)]}})
    flows = FlowFilter.model_validate({"name": {"any_": [flow.name for flow in _FLOWS.values()]}})
    for deployment in client.read_deployments(work_pool_filter=pools, flow_filter=flows):
        if deployment.name == name:
            client.delete_deployment(deployment.id)


def _crash_the_silent(client: SyncPrefectClient, name: str) -> None:
    """A run whose machine lost power would stay Running, and keep the next one waiting."""
    pools = [pool_name(name, role) for role in get_args(Host)]
    automation = AutomationCore(
        name=f"{name}: crash silent runs",
        trigger=EventTrigger(
            match=ResourceSpecification({"prefect.resource.id": "prefect.flow-run.*"}),
            match_related=ResourceSpecification({"prefect.resource.role": "work-pool", "prefect.resource.name": pools}),
            after={f"prefect.flow-run.{event}" for event in ("Pending", "Submitting", "Running", "heartbeat")},
            expect={"prefect.flow-run.*"},
            for_each={"prefect.resource.id"},
            posture=Posture.Proactive,
            within=_SILENCE,
        ),
        actions=[
            ChangeFlowRunState(name=None, force=False, state=StateType.CRASHED, message="Its worker went silent.")
        ],
    )
    if existing := client.read_automations_by_name(automation.name):
        client.update_automation(existing[0].id, automation)
    else:
        client.create_automation(automation)
