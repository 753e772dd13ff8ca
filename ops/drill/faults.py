"""The scripted faults. Each starts a job and strikes at a seeded moment in it. Nothing is repaired by hand."""

import json
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from random import Random
from typing import Any
from uuid import UUID

import psutil
from safetensors.numpy import load

from wantofight.episodes.dataset import BATCH_FILE, BATCHES
from wantofight.episodes.stored import remove
from wantofight.flows.hosts.dispatch import submit
from wantofight.flows.hosts.server import Job
from wantofight.flows.workspace.workspace import Workspace

from .checks import Auditor, flow_runs, state_of, unfinished
from .rehearsal import let_the_schedule_fire
from .stack import HOSTS, TRAINER, Stack
from .strikes import Strikes

HOURS = 0.03
_LONG_STEPS = {"codec": 150, "bidirectional": 150, "causal": 100, "distill": 20, "decoder": 200}
_LEASE_SECONDS = 300
_CHECKPOINT = "checkpoint.safetensors"


class Faults:
    def __init__(self, stack: Stack, auditor: Auditor, seed: int) -> None:
        self.stack, self.auditor, self.random = stack, auditor, Random(seed)
        self.strikes = Strikes(stack, auditor, self.random)
        self.not_resumed: list[str] = []
        self.second_runs = self._changes = self._checkpoint = 0

    def all(self) -> list[tuple[str, Callable[[], None]]]:
        faults: list[tuple[str, Callable[[], None]]] = [
            *[("kill during collection", self.kill_collecting)] * 4,
            *[("kill during a push", self.kill_pushing)] * 3,
            *(
                (f"kill during {stage}", partial(self.kill_training, stage))
                for stage in _LONG_STEPS
                if stage != "causal"
            ),
            ("kill during causal, and lose the disk", self.lose_trainer),
            ("MLflow away", partial(self.while_training, partial(self.strikes.server_away, "mlflow"))),
            (
                "Prefect away in collection",
                partial(self.while_collecting, lambda _: self.strikes.server_away("prefect")),
            ),
            ("remote away in training", partial(self.while_training, self.strikes.remote_away)),
            ("remote away in collection", partial(self.while_collecting, lambda _: self.strikes.remote_away())),
            ("disk full in training", partial(self.while_training, partial(self.strikes.disk_full, TRAINER))),
            ("disk full in collection", partial(self.while_collecting, self.strikes.disk_full)),
            ("edit params.yaml", partial(self.while_training, self.strikes.edit_params)),
            ("Prefect restarted in a scheduled retraining", self.restart_prefect),
            ("two runs at once", self.two_at_once),
        ]
        self.random.shuffle(faults)
        return faults

    def kill_collecting(self) -> None:
        self.while_collecting(self.strikes.kill)

    def kill_pushing(self) -> None:
        objects = self.stack.remote / "files"

        def pushing(before: int = sum(1 for _ in objects.rglob("*"))) -> str | None:
            if sum(1 for _ in objects.rglob("*")) <= before:
                return None
            published = self.stack.remote / "wantofight/ledger/batches"
            sealed = ((host, path) for host in HOSTS for path in self._batches(host, f"*/{BATCH_FILE}"))
            return next((host for host, path in sealed if not (published / f"{path.parent.name}.json").exists()), None)

        with self._job("collect", {"hours": HOURS}):
            self.strikes.kill(self.stack.wait("a push", pushing, every=0.01))

    def kill_training(self, stage: str) -> None:
        self.while_training(partial(self.strikes.kill, TRAINER), stage)

    def lose_trainer(self) -> None:
        """Prefect must notice by itself, and a blank trainer must carry on from the remote's checkpoint."""

        def lose() -> None:
            folder = self.stack.remote / "wantofight/work" / self._workspace().work_folder("causal").name
            self.stack.wait("a checkpoint on the remote", (folder / "files.json").exists, every=0.1)
            self.stack.kill(TRAINER)
            for path in (self.stack.folder / TRAINER).iterdir():
                remove(path)
            self._checkpoint = self._steps_in(folder)
            self.stack.wait("Prefect to see the crash", lambda: not unfinished(), every=5)
            self.stack.command(TRAINER, "init", "--role=trainer", f"--remote={self.stack.remote}")
            self.stack.start(TRAINER)

        log = self.stack.folder / f"{TRAINER}.log"
        self.while_training(lose, "causal", 4)
        # The blank trainer has no log of its own to repeat, so its progress bar must show where it began.
        total = self._workspace().params().causal.steps
        if (
            min(map(int, re.findall(rf"causal:.*?(\d+)/{total} \[00:00<\?", log.read_text())[1:]), default=0)
            < self._checkpoint
        ):
            self.not_resumed.append("the blank trainer began causal again")

    def restart_prefect(self, outlast_leases: bool = True) -> None:
        """The run itself must complete. It is held up until it would have renewed a lease that the server forgot."""
        if outlast_leases:
            self.strikes.edit_params()
        let_the_schedule_fire(self.stack)
        (run,) = (run for run in flow_runs() if run.auto_scheduled and run.state and run.state.is_running())
        if state_of(run.id).state_details.deployment_concurrency_lease_id:
            self.not_resumed.append("the retraining holds a lease, which a restart of the server ends")
        stage = self.stack.wait("a stage", lambda: next(iter(self.stack.stages().values()), None), every=0.05)
        if outlast_leases:
            stage.suspend()
        self.strikes.restart_prefect()
        if outlast_leases:
            time.sleep(_LEASE_SECONDS)
            with suppress(psutil.NoSuchProcess):
                stage.resume()
        if not self._completes(run.id):
            self.not_resumed.append(f"the scheduled retraining ended as {state_of(run.id).name}")

    def two_at_once(self) -> None:
        before = len(json.loads(self.stack.command(TRAINER, "engines", "--json")))

        def start_more() -> None:
            submit("wantofight", "retrain", {})
            if "Another run is using" not in self.stack.command(TRAINER, "retrain", fails=True):
                raise RuntimeError("A second run in one workspace was not refused.")

        self.while_training(start_more)
        if len(json.loads(self.stack.command(TRAINER, "engines", "--json"))) != before + 1:
            raise RuntimeError("Runs that were started together did not give exactly one engine.")

    def while_collecting(self, strike: Callable[[str], None]) -> None:
        known, count = {batch for host in HOSTS for batch in self._batches(host, "*")}, self.random.randint(1, 6)

        def under_way() -> str | None:
            new = (
                (host, batch) for host in HOSTS for batch in self._batches(host, "collected-*/") if batch not in known
            )
            return next((host for host, batch in new if len(list(batch.glob("[!.]*/"))) >= count), None)

        with self._job("collect", {"hours": HOURS}):
            host = self.stack.wait("episodes", under_way, every=0.02)
            self.auditor.note_episodes()
            strike(host)

    def while_training(self, strike: Callable[[], None], stage: str = "decoder", length: int = 1) -> None:
        """One stage gets enough steps to be struck in, and a number of them that it has never had."""
        self._changes += 1
        steps = dict.fromkeys(_LONG_STEPS.keys() - {"codec", "decoder"}, 4) | {
            stage: _LONG_STEPS[stage] * length + self._changes
        }
        workspace = Workspace.prepare(self._workspace().root, settings=[f"{a}.steps={b}" for a, b in steps.items()])
        pattern = f"work/{stage}-*/{_CHECKPOINT}"
        known = set(workspace.root.glob(pattern))
        with self._job("retrain", {"from_scratch": stage == "bidirectional"}):
            (path,) = self.stack.wait("a checkpoint", lambda: set(workspace.root.glob(pattern)) - known, every=0.05)
            time.sleep(self.random.random())
            self._checkpoint = self._steps_in(path.parent)
            strike()
        if (metrics := path.with_name("metrics.jsonl")).exists():
            lines = [json.loads(line) for line in metrics.read_text().splitlines() if line.endswith("}}")]
            early = [line["step"] for line in lines if line["step"] <= self._checkpoint]
            # A stage that began again would have logged those steps twice.
            if len(early) != len(set(early)):
                self.not_resumed.append(f"{stage} repeated steps before {self._checkpoint}")
        else:
            self.not_resumed.append(f"{stage} went on in another folder")

    @contextmanager
    def _job(self, job: Job, parameters: dict[str, Any]) -> Iterator[None]:
        """If it does not complete by itself, the next run must."""
        run = submit("wantofight", job, parameters)
        yield
        if not self._completes(run):
            self.second_runs += 1
            if not self._completes(submit("wantofight", job, parameters)):
                self.not_resumed.append(f"the next {job} failed too")

    def _completes(self, run: UUID) -> bool:
        self.stack.wait("all runs to end", lambda: not unfinished(), every=3)
        return state_of(run).is_completed()

    def _workspace(self) -> Workspace:
        return Workspace(self.stack.folder / TRAINER)

    def _batches(self, host: str, pattern: str) -> Iterator[Path]:
        return (self.stack.folder / host / BATCHES).glob(pattern)

    @staticmethod
    def _steps_in(folder: Path) -> int:
        return int(load((folder / _CHECKPOINT).read_bytes())["done"])
