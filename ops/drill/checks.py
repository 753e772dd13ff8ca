"""What must hold after every fault. Each check gives the things that break it."""

from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import UUID

import psutil
from mlflow import MlflowClient
from prefect.client.schemas.objects import FlowRun, State

from wantofight import Engine, WanToFightError
from wantofight.episodes.dataset import BATCHES
from wantofight.episodes.episode import FRAMES_FILE, HEADER_FILE, STEPS_FILE
from wantofight.episodes.stored import file_hash
from wantofight.flows.data.batches import fetch
from wantofight.flows.data.history import History
from wantofight.flows.data.ledger import Version
from wantofight.flows.hosts.server import server
from wantofight.flows.tracking.runs import experiment_id

from .stack import HOSTS, MARK, SERVERS, Stack

AUDITOR = "auditor"
CHAMPION = "models:/wantofight@champion"


def flow_runs() -> list[FlowRun]:
    with server() as client:
        runs = client.read_flow_runs(limit=200)
        while len(runs) % 200 == 0 and (more := client.read_flow_runs(limit=200, offset=len(runs))):
            runs += more
        return runs


def state_of(run: UUID) -> State[Any]:
    with server() as client:
        state = client.read_flow_run(run).state
    assert state is not None
    return state


def unfinished() -> list[str]:
    """A run that the schedule has put in the queue for later is not."""
    runs = (run for run in flow_runs() if run.state and not run.state.is_final())
    return [f"{run.name} is {run.state_name}" for run in runs if not (run.auto_scheduled and not run.run_count)]


class Auditor:
    def __init__(self, stack: Stack) -> None:
        self._stack, self.seen, self.engines = stack, dict[str, str](), 0

    def note_episodes(self) -> dict[str, set[str]]:
        """Gives, by host, those that it has finished."""
        finished = {host: set[str]() for host in HOSTS}
        for host in HOSTS:
            for path in (self._stack.folder / host / BATCHES).glob(f"collected-*/[!.]*/{HEADER_FILE}"):
                with suppress(FileNotFoundError):
                    if path.parent.name not in self.seen:
                        self.seen[path.parent.name] = file_hash(path)
                    finished[host].add(path.parent.name)
        return finished

    def check(self) -> dict[str, list[str]]:
        # First, since a batch that was wrongly taken for crashed is played twice, and the second may still be starting.
        orphans = self._orphans()
        self.note_episodes()
        return {
            **self._episodes(),
            "champion_does_not_load": self._champion(),
            **self._runs(),
            "orphaned_processes": orphans,
            "secrets_shown": self._secrets(),
        }

    def _episodes(self) -> dict[str, list[str]]:
        """As a further machine gets them, from the remote alone."""
        history = History(self._stack.folder / AUDITOR)
        if (version := history.ledger.latest(Version)) is None or history.remote is None:
            return {"episodes_lost": list(self.seen)}
        fetch(history.remote, (entry.name for entry in version.manifest.batches))
        episodes = version.manifest.episodes(history.root)
        whole = {one.header.id: file_hash(one.folder / HEADER_FILE) for one in episodes if one.checked(STEPS_FILE)}
        played = Counter((one.header.start_state, file_hash(one.checked(FRAMES_FILE))) for one in episodes)
        return {
            "episodes_lost": [name for name, content in self.seen.items() if whole.get(name) != content],
            "episodes_counted_twice": [key[1] for key, count in played.items() if count > 1],
        }

    def _champion(self) -> list[str]:
        """The first engine is always promoted."""
        self.engines = len(MlflowClient().search_model_versions())
        if not self.engines:
            return []
        try:
            engine = Engine.load(CHAMPION, backend="torch")
            engine.start(engine.starts[0]).step([[[False] * 8] * 2] * 8)
        except WanToFightError as error:
            return [str(error)]
        return []

    def _runs(self) -> dict[str, list[str]]:
        client = MlflowClient()
        runs = client.search_runs([experiment_id(self._stack.folder)], max_results=50_000)
        registered = {version.run_id: version.version for version in client.search_model_versions()}
        broken = {run.data.tags.get("mlflow.parentRunId") for run in runs if run.info.status != "FINISHED"}
        parents = [run.info for run in runs if "mlflow.parentRunId" not in run.data.tags]
        false = [
            f"MLflow's {parent.run_id}"
            for parent in parents
            if parent.status == "FINISHED" and (parent.run_id in broken or parent.run_id not in registered)
        ]
        published = History(self._stack.folder / AUDITOR).ledger.batches()
        for run in flow_runs():
            if run.state and run.state.is_completed():
                words = (run.state.message or "").replace(",", "").split()
                if ("order" in run.parameters and run.parameters["order"]["batch"] not in published) or (
                    words[:1] == ["Version"] and words[1] not in map(str, registered.values())
                ):
                    false.append(f"Prefect's {run.name}")
        running = [f"MLflow's {run.info.run_name}" for run in runs if run.info.status == "RUNNING"]
        return {"runs_left_running": unfinished() + running, "runs_falsely_finished": false}

    def _orphans(self) -> list[str]:
        """With no run in hand, a worker has no children."""
        processes = self._stack.processes
        expected = {process.pid for process in processes.values()}
        expected |= {child.pid for name in SERVERS for child in processes[name].children(recursive=True)}
        marked = (process for process in psutil.process_iter(["environ", "cmdline"]) if process.pid not in expected)
        others = [process for process in marked if (process.info["environ"] or {}).get(MARK) == str(self._stack.folder)]
        return [" ".join(process.info["cmdline"]) for process in psutil.wait_procs(others, 60)[1]]

    def _secrets(self) -> list[str]:
        folder, secret = self._stack.folder, self._stack.secret.encode()
        files: list[Path] = [
            file for pattern in ("*.log", "*/params.yaml", "mlflow.db") for file in folder.glob(pattern)
        ]
        return [
            str(file) for file in files + list(folder.glob("share/wantofight/*/*.json")) if secret in file.read_bytes()
        ]
