"""The environment for Prefect, DVC and MLflow: state inside the workspace, and no telemetry."""

import os
import secrets
import sysconfig
from pathlib import Path
from typing import Literal
from urllib.parse import quote, urlsplit

from platformdirs import user_state_path

from ...episodes.errors import WanToFightError
from ...episodes.stored import atomic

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
    # By default, any web page may call a server.
    "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": "none",
}
Server = Literal["mlflow", "prefect"]
_SECRETS = {"PREFECT_API_URL": "PREFECT_API_AUTH_STRING", "MLFLOW_TRACKING_URI": "MLFLOW_TRACKING_PASSWORD"}


def configure(root: Path) -> None:
    """Call before importing those libraries. Variables that the user has set are left alone."""
    for name, instead in _SECRETS.items():
        if (address := urlsplit(os.environ.get(name, ""))).password and address.scheme.startswith("http"):
            raise WanToFightError(f"{name} holds a password, which would show in logs. Put it in {instead}.")
    variables = _DEFAULTS | _prefect_variables(root / ".prefect")
    if password := _password_at("mlflow", os.environ.get("MLFLOW_TRACKING_URI", "")):
        variables |= {"MLFLOW_TRACKING_USERNAME": "wantofight", "MLFLOW_TRACKING_PASSWORD": password}
    for name, value in variables.items():
        os.environ.setdefault(name, value)
    # dvc.yaml calls `wantofight`, which must be this installation's even if its environment is not activated.
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])


def _prefect_variables(home: Path) -> dict[str, str]:
    variables, address = {"PREFECT_HOME": str(home)}, urlsplit(os.environ.get("PREFECT_API_URL", ""))
    if password := _password_at("prefect", address.geturl()):
        variables["PREFECT_API_AUTH_STRING"] = password
    # A home of the user's own may name a server, with other credentials.
    if "PREFECT_HOME" not in os.environ:
        if set("%?") & set(str(home)):
            variables["PREFECT_SERVER_DATABASE_CONNECTION_URL"] = f"sqlite+aiosqlite:///{_in_url(home)}/prefect.db"
        if not address.netloc:
            # For the temporary server that a command starts.
            password = os.environ.get("PREFECT_API_AUTH_STRING") or _new_password()
            variables |= dict.fromkeys(("PREFECT_API_AUTH_STRING", "PREFECT_SERVER_API_AUTH_STRING"), password)
    return variables


def _new_password() -> str:
    return f"wantofight:{secrets.token_urlsafe(24)}"


def _password_file(server: Server, port: int | None) -> Path:
    return user_state_path("wantofight") / f"{server}-{port}.password"


def _password_at(server: Server, url: str) -> str | None:
    address = urlsplit(url)
    if address.hostname in ("127.0.0.1", "localhost") and (path := _password_file(server, address.port)).exists():
        return path.read_text("utf-8").strip()
    return None


def password_for(server: Server, port: int) -> Path:
    """The file with the password of `ui`'s server on that port, where all of this user's commands find it."""
    if not (path := _password_file(server, port)).exists():
        with atomic(path) as partial:
            partial.touch(mode=0o600)
            partial.write_text(_new_password(), encoding="utf-8")
    return path


def _in_url(path: Path) -> str:
    return "".join(quote(letter) if letter in "%?" else letter for letter in path.as_posix())


def tracking_uri(root: Path) -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or local_tracking_uri(root)


def local_tracking_uri(root: Path) -> str:
    return f"sqlite:///{_in_url(root)}/mlflow.db"
