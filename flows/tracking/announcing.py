"""Gives a flow run, on Prefect's page, the name of its MLflow run and links to what it made."""

from contextlib import suppress
from uuid import UUID

import httpx
from prefect.artifacts import create_markdown_artifact
from prefect.client.orchestration import get_client
from prefect.runtime import flow_run

from .runs import Run

_UI_ADDRESS = "http://127.0.0.1:5000"


def announce(run: Run, tracking_uri: str) -> None:
    """It is not worth failing for."""
    served = tracking_uri.startswith(("http://", "https://"))
    link = f"{tracking_uri.rstrip('/') if served else _UI_ADDRESS}/{run.page}"
    lines = [f"- [MLflow run `{run.id}`]({link})", f"- [Its report]({link}/artifacts/report.html), once it is scored"]
    note = [] if served else ["", "`wantofight ui` serves these links, on its default port."]
    run.tag({"prefect_run": flow_run.id})
    with suppress(httpx.HTTPError), get_client(sync_client=True) as client:
        client.update_flow_run(UUID(flow_run.id), name=run.name)
        create_markdown_artifact("\n".join(lines + note), description="MLflow run and report")


def announce_dataset(version: str) -> None:
    with suppress(httpx.HTTPError):
        create_markdown_artifact(f"`wantofight data fetch {version}`", description=f"Dataset version {version}")
