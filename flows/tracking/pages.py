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
from ..workspace.environment import Server, configure, password_for, tracking_uri
from ..workspace.processes import leaving_no_orphans, stop_family
from .links import move_links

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
            servers["MLflow"] = _Server(root, "mlflow", [f"{__package__}.mlflow_server", mlflow], port, {})
            stack.callback(stop_family, servers["MLflow"].process)
            move_links(root, servers["MLflow"].link)
        if prefect := os.environ.get("PREFECT_API_URL", "").rstrip("/"):
            _check_named(f"{prefect}/health", "PREFECT_API_URL")
            print(f"Prefect: {prefect.removesuffix('/api')}")
        else:
            port = _free(prefect_port, "--prefect-port")
            variables = {
                "PREFECT_UI_STATIC_DIRECTORY": str(root / ".prefect" / "ui"),
                "PREFECT_UI_API_URL": "/api",
                "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": f"http://{_HOST}:{port}",
                "PREFECT_SERVER_API_AUTH_STRING": password_for("prefect", port).read_text("utf-8").strip(),
            }
            servers["Prefect"] = _Server(root, "prefect", ["prefect", "server", "start"], port, variables)
            stack.callback(stop_family, servers["Prefect"].process)
        for name, server in servers.items():
            server.wait()
            print(f"{name + ':':9}{server.link}{pages[name]}", flush=True)
        for name, server in servers.items():
            print(f"{name}'s page asks for the password in {server.password}")
        if "Prefect" in servers:
            print(f"For `deploy` and `worker`: export PREFECT_API_URL={servers['Prefect'].link}api")
        if servers:
            print("Ctrl-C stops them.", flush=True)
        while servers:
            time.sleep(1)
            for server in servers.values():
                server.check()


def _check_answer(response: httpx.Response) -> None:
    """A server that asks for a password has answered."""
    if response.status_code not in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
        response.raise_for_status()


def _check_named(health: str, variable: str) -> None:
    try:
        _check_answer(httpx.get(health, follow_redirects=True))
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
    def __init__(self, root: Path, name: Server, command: list[str], port: int, variables: Mapping[str, str]) -> None:
        self.link, self.password = f"http://{_HOST}:{port}/", password_for(name, port)
        self._log = root / paths.WORK / f"{name}.log"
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
                _check_answer(httpx.get(f"{self.link}api/health", trust_env=False))
                return
            time.sleep(0.5)
