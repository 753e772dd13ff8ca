"""The environment for Prefect, DVC and MLflow: state inside the workspace, and no telemetry."""

import os
import sysconfig
from pathlib import Path
from urllib.parse import urlsplit

from ..episodes.errors import WanToFightError

_DEFAULTS = {
    "DO_NOT_TRACK": "true",
    "DVC_NO_ANALYTICS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    # A failing stage explains itself. Prefect's tracebacks still reach its own log.
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    # `deploy` has Prefect mark a run as crashed once three of these are missed.
    "PREFECT_FLOWS_HEARTBEAT_FREQUENCY": "30",
    "PREFECT_WORKER_QUERY_SECONDS": "3",
    "PREFECT_SERVER_ALLOW_EPHEMERAL_MODE": "true",
    "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "180",
}
_SECRETS = {"PREFECT_API_URL": "PREFECT_API_AUTH_STRING", "MLFLOW_TRACKING_URI": "MLFLOW_TRACKING_PASSWORD"}


def configure(root: Path) -> None:
    """Call before importing those libraries. Variables that the user has set are left alone."""
    for name, instead in _SECRETS.items():
        if (address := urlsplit(os.environ.get(name, ""))).password and address.scheme.startswith("http"):
            raise WanToFightError(f"{name} holds a password, which would show in logs. Put it in {instead}.")
    for name, value in {**_DEFAULTS, "PREFECT_HOME": str(root / ".prefect")}.items():
        os.environ.setdefault(name, value)
    # dvc.yaml calls `wantofight`, which must be this installation's even if its environment is not activated.
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])


def tracking_uri(root: Path) -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or local_tracking_uri(root)


def local_tracking_uri(root: Path) -> str:
    return f"sqlite:///{(root / 'mlflow.db').as_posix()}"
