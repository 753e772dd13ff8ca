"""Gives a flow run, on Prefect's page, a name and links to what it made. None of it is worth failing for."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import UUID

import httpx
from coolname.data import config
from prefect.artifacts import create_markdown_artifact
from prefect.client.orchestration import get_client
from prefect.runtime import flow_run

from ..workspace.environment import tracking_uri
from .links import NOTE, ui_address

if TYPE_CHECKING:
    from .runs import Run

_NAME_LABEL = "wantofight.name"


def is_made_up(name: str) -> bool:
    """Prefect does not record whether a name was typed. Its own are an adjective and an animal from these lists."""
    lists: Any = config
    parts = [{word for kind in lists[part]["lists"] for word in lists[kind]["words"]} for part in lists["an"]["lists"]]
    adjective, _, animal = name.partition("-")
    return adjective in parts[0] and animal in parts[1]


def name_flow_run(name: str) -> None:
    """Unless someone has named it."""
    with suppress(httpx.HTTPError), get_client(sync_client=True) as client:
        run = client.read_flow_run(UUID(flow_run.id))
        if is_made_up(run.name) or run.name == run.labels.get(_NAME_LABEL):
            client.update_flow_run_labels(run.id, {_NAME_LABEL: name})
            client.update_flow_run(run.id, name=name)


def announce(run: "Run", root: Path) -> None:
    served = (uri := tracking_uri(root)).startswith(("http://", "https://"))
    link = f"{(uri if served else ui_address(root)).rstrip('/')}/{run.page}"
    lines = [f"- [MLflow run `{run.id}`]({link})", f"- [Its report]({link}/artifacts/report.html), once it is scored"]
    note = [] if served else ["", f"{NOTE}."]
    run.tag({"prefect_run": flow_run.id})
    name_flow_run(run.name)
    with suppress(httpx.HTTPError):
        create_markdown_artifact("\n".join(lines + note), description="MLflow run and report")


def announce_dataset(version: str) -> None:
    with suppress(httpx.HTTPError):
        create_markdown_artifact(f"`wantofight data fetch {version}`", description=f"Dataset version {version}")
