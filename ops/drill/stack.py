"""Two servers, two emulator hosts, a trainer and a folder remote, each a process or folder of its own, on loopback."""

import os
import re
import secrets
import socket
import subprocess
import sys
import sysconfig
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import packages_distributions
from pathlib import Path
from threading import Lock
from typing import TypeVar, cast

import httpx
import psutil
from tenacity import RetryError, Retrying, retry_if_not_result, stop_after_delay, wait_fixed

from wantofight.flows.stages.table import STAGES
from wantofight.flows.workspace.environment import configure
from wantofight.flows.workspace.processes import stop_family

HOSTS, TRAINER, SERVERS = ("host-1", "host-2"), "trainer", ("prefect", "mlflow")
MARK = "WANTOFIGHT_DRILL"
_COMMAND = str(Path(sysconfig.get_path("scripts")) / "wantofight")
Found = TypeVar("Found")


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def _training_modules() -> list[str]:
    """Those of wantofight's dependencies that an emulator host does not install, nor get along with Prefect."""
    lines = (Path(__file__).parents[2] / "requirements/train.txt").read_text().splitlines()
    absent = {re.split(r"[^\w.-]", line)[0] for line in lines} - {"jinja2"}
    return [module for module, owners in packages_distributions().items() if absent & set(owners)]


class Stack:
    def __init__(self, folder: Path, game: str) -> None:
        self.folder, self.game, self.secret = folder, game, secrets.token_hex(12)
        self.remote, self.processes = folder / "remote", dict[str, psutil.Popen]()
        self.struck, self._starting = False, Lock()
        self.ports = {name: _free_port() for name in SERVERS}
        if not self.remote.exists():
            (folder / "share").mkdir(parents=True)
            self.remote.symlink_to("share")
        os.environ.update(
            PREFECT_API_URL=f"http://127.0.0.1:{self.ports['prefect']}/api",
            PREFECT_API_AUTH_STRING=f"drill:{self.secret}",
            MLFLOW_TRACKING_URI=f"http://127.0.0.1:{self.ports['mlflow']}",
            OMP_NUM_THREADS="1",
        )
        self._variables = os.environ | {MARK: str(folder)}
        configure(folder)
        # One machine stands in for four, so each role is made blind to what it would not have installed.
        for role, modules in {"emulator": _training_modules(), "trainer": ["ale_py", "stable_retro"]}.items():
            (path := folder / "blind" / role / "sitecustomize.py").parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"import sys\nsys.modules.update(dict.fromkeys({modules!r}))\n")

    def variables(self, name: str) -> dict[str, str]:
        if name in SERVERS:
            secret = {"PREFECT_SERVER_API_AUTH_STRING": os.environ["PREFECT_API_AUTH_STRING"]}
            return os.environ | secret | {MARK: str(self.folder), "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
        blind = self.folder / "blind" / ("emulator" if name in HOSTS else "trainer")
        return self._variables | {"PYTHONPATH": os.pathsep.join([str(blind), *filter(None, [os.getenv("PYTHONPATH")])])}

    def command(self, name: str, *arguments: str, fails: bool = False) -> str:
        """`wantofight`, on that machine."""
        command = [_COMMAND, *arguments, "--workspace", name]
        done = subprocess.run(command, cwd=self.folder, env=self.variables(name), capture_output=True, text=True)
        if bool(done.returncode) != fails:
            raise RuntimeError(f"{' '.join(command)} gave {done.returncode}: {done.stdout}{done.stderr}")
        return done.stderr if fails else done.stdout

    def start(self, name: str) -> None:
        command = [_COMMAND, "worker", "--role", "emulator" if name in HOSTS else "trainer", "--workspace", name]
        if name in SERVERS:
            mlflow = ["--workers=1", "--backend-store-uri=sqlite:///mlflow.db", "--artifacts-destination=mlartifacts"]
            options = ["start", "--no-ui"] if name == "prefect" else mlflow
            command = [sys.executable, "-m", name, "server", *options, "--host=127.0.0.1", f"--port={self.ports[name]}"]
        with (self.folder / f"{name}.log").open("ab") as log:
            self.processes[name] = psutil.Popen(
                command, cwd=self.folder, env=self.variables(name), stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def await_server(self, name: str) -> None:
        def answers() -> bool:
            with suppress(httpx.TransportError):
                return bool(httpx.get(f"http://127.0.0.1:{self.ports[name]}/health", trust_env=False).status_code)
            return False

        self.wait(f"{name} to start", answers)

    def kill(self, name: str, family: bool = True) -> None:
        """`kill -9`. It stays down until it is started."""
        with self._starting:
            process, self.struck = self.processes.pop(name), True
        members = [process, *(process.children(recursive=True) if family else ())]
        for ending in (psutil.Process.suspend, psutil.Process.kill):
            for member in members:
                with suppress(psutil.NoSuchProcess):
                    ending(member)
        process.wait()

    def stages(self) -> dict[str, psutil.Process]:
        """Those that the trainer is running, by name."""
        running: dict[str, psutil.Process] = {}
        for process in self.processes[TRAINER].children(recursive=True):
            with suppress(psutil.Error):
                if any(process.name() in names for names in STAGES.values()):
                    running.setdefault(process.name(), process)
        return running

    def wait(self, what: str, found: Callable[[], Found | None], seconds: float = 900, every: float = 1) -> Found:
        """Meanwhile a worker that has exited is started again, as its service file would."""
        waiting = Retrying(
            retry=retry_if_not_result(bool),
            stop=stop_after_delay(seconds),
            wait=wait_fixed(every),
            before_sleep=lambda _: self._restart_exited(),
        )
        try:
            return cast(Found, waiting(found))
        except RetryError:
            raise TimeoutError(f"Waited {seconds} s for {what}. The logs are in {self.folder}.") from None

    def _restart_exited(self) -> None:
        with self._starting:
            for name, process in list(self.processes.items()):
                if process.poll() is not None:
                    if not self.struck:
                        raise RuntimeError(f"{name} stopped by itself. See {self.folder / name}.log.")
                    self.start(name)

    def close(self) -> None:
        for name in sorted(self.processes, key=SERVERS.__contains__):
            stop_family(self.processes[name])
