"""Serves MLflow's and Prefect's pages on a workspace, on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import psutil

from ...episodes.errors import WanToFightError
from ..workspace import paths
from ..workspace.environment import configure, password_for, tracking_uri
from ..workspace.processes import leaving_no_orphans, stop_family

_HOST = "127.0.0.1"


def serve_pages(root: Path, mlflow_port: int, prefect_port: int) -> None:
    """Until Ctrl-C. A server that the environment already names is not started again."""
    configure(root)
    from .runs import headlines_page

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    (root / paths.WORK).mkdir(exist_ok=True)
    with suppress(KeyboardInterrupt), leaving_no_orphans(), ExitStack() as stack:
        servers, pages = {}, {"Prefect": "flows"}
        if (mlflow := tracking_uri(root)).startswith(("http://", "https://")):
            _check_named(f"{mlflow.rstrip('/')}/health", "MLFLOW_TRACKING_URI")
            print(f"MLflow:  {mlflow}")
        else:
            port = _free(mlflow_port, "--mlflow-port")
            pages["MLflow"] = headlines_page(root)
            # With its defaults MLflow starts 16 processes and takes 3 GB.
            variables = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_BACKEND_STORE_URI": mlflow}
            servers["MLflow"] = _Server(root, ["mlflow", "server", "--workers", "1"], port, "health", variables)
            stack.callback(stop_family, servers["MLflow"].process)
        if prefect := os.environ.get("PREFECT_API_URL", "").rstrip("/"):
            _check_named(f"{prefect}/health", "PREFECT_API_URL")
            print(f"Prefect: {prefect.removesuffix('/api')}")
        else:
            port = _free(prefect_port, "--prefect-port")
            variables = {
                "PREFECT_UI_STATIC_DIRECTORY": str(root / ".prefect" / "ui"),
                "PREFECT_UI_API_URL": "/api",
                "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": f"http://{_HOST}:{port}",
                "PREFECT_SERVER_API_AUTH_STRING": (password := password_for(port)).read_text("utf-8").strip(),
            }
            servers["Prefect"] = _Server(root, ["prefect", "server", "start"], port, "api/health", variables)
            stack.callback(stop_family, servers["Prefect"].process)
        for name, server in servers.items():
            server.wait()
            print(f"{name + ':':9}{server.link}{pages[name]}", flush=True)
        if "Prefect" in servers:
            print(f"Prefect's page asks for the password in {password}")
            print(f"For `deploy` and `worker`: export PREFECT_API_URL={servers['Prefect'].link}api")
        if servers:
            print("Ctrl-C stops them.", flush=True)
        while servers:
            time.sleep(1)
            for server in servers.values():
                server.check()


def _check_named(health: str, variable: str) -> None:
    """One that asks for a password has answered."""
    try:
        response = httpx.get(health, follow_redirects=True)
        if response.status_code not in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
            response.raise_for_status()
    except (httpx.HTTPError, httpx.InvalidURL):
        raise WanToFightError(
            f"The server in {variable} does not answer at {health}. Start it, or unset that."
        ) from None


def _free(port: int, flag: str) -> int:
    try:
        with socket.create_server((_HOST, port)) as listener:
            return int(listener.getsockname()[1])
    except OSError as error:
        raise WanToFightError(f"Cannot listen on port {port}: {error.strerror}. Try another {flag}.") from None


class _Server:
    def __init__(self, root: Path, command: list[str], port: int, health: str, variables: Mapping[str, str]) -> None:
        self.link, self._health, self._log = f"http://{_HOST}:{port}/", health, root / paths.WORK / f"{command[0]}.log"
        with self._log.open("wb") as log:
            self.process = psutil.Popen(
                [sys.executable, "-m", *command, "--host", _HOST, "--port", str(port)],
                cwd=root,
                env={**os.environ, **variables},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def check(self) -> None:
        if self.process.poll() is not None:
            raise WanToFightError(f"The server at {self.link} stopped. {self._log} says why.")

    def wait(self) -> None:
        while True:
            self.check()
            with suppress(httpx.HTTPError):
                httpx.get(self.link + self._health, trust_env=False).raise_for_status()
                return
            time.sleep(0.5)
