"""The faults. Each starts a job, strikes at a seeded moment in it, and lifts the fault. Nothing is repaired by hand."""

import json
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from random import Random
from typing import Any
from uuid import UUID

from safetensors.numpy import load

from wantofight.episodes.dataset import BATCH_FILE, BATCHES
from wantofight.episodes.stored import remove
from wantofight.flows.hosts.dispatch import submit
from wantofight.flows.hosts.server import Job, server
from wantofight.flows.workspace.workspace import Workspace

from .checks import Auditor, unfinished
from .stack import HOSTS, TRAINER, Stack

HOURS = 0.03
_LONG_STEPS = {"codec": 150, "bidirectional": 150, "causal": 100, "distill": 20, "decoder": 200}
_CHECKPOINT = "checkpoint.safetensors"


class Faults:
    def __init__(self, stack: Stack, auditor: Auditor, seed: int) -> None:
        self.stack, self.auditor, self.random = stack, auditor, Random(seed)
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
            ("MLflow away", partial(self.while_training, partial(self._server_away, "mlflow"))),
            ("Prefect away in collection", partial(self.while_collecting, lambda _: self._server_away("prefect"))),
            ("remote away in training", partial(self.while_training, self._remote_away)),
            ("remote away in collection", partial(self.while_collecting, lambda _: self._remote_away())),
            ("disk full in training", partial(self.while_training, partial(self._disk_full, TRAINER))),
            ("disk full in collection", partial(self.while_collecting, self._disk_full)),
            ("edit params.yaml", partial(self.while_training, self._edit_params)),
            ("two runs at once", self.two_at_once),
        ]
        self.random.shuffle(faults)
        return faults

    def kill_collecting(self) -> None:
        self.while_collecting(self._kill)

    def kill_pushing(self) -> None:
        objects = self.stack.remote / "files"

        def pushing(before: int = sum(1 for _ in objects.rglob("*"))) -> str | None:
            if sum(1 for _ in objects.rglob("*")) <= before:
                return None
            published = self.stack.remote / "wantofight/ledger/batches"
            sealed = ((host, own) for host in HOSTS for own in self._batches(host, f"*/{BATCH_FILE}"))
            return next((host for host, own in sealed if not (published / f"{own.parent.name}.json").exists()), None)

        with self._job("collect", {"hours": HOURS}):
            self._kill(self.stack.wait("a push", pushing, every=0.01))

    def kill_training(self, stage: str) -> None:
        self.while_training(partial(self._kill, TRAINER), stage)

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
        known, count = {own for host in HOSTS for own in self._batches(host, "*")}, self.random.randint(1, 6)

        def under_way() -> str | None:
            new = ((host, own) for host in HOSTS for own in self._batches(host, "collected-*/") if own not in known)
            return next((host for host, own in new if len(list(own.glob("[!.]*/"))) >= count), None)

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
        with server() as client:
            state = client.read_flow_run(run).state
        return state is not None and state.is_completed()

    def _workspace(self) -> Workspace:
        return Workspace(self.stack.folder / TRAINER)

    def _batches(self, host: str, pattern: str) -> Iterator[Path]:
        return (self.stack.folder / host / BATCHES).glob(pattern)

    @staticmethod
    def _steps_in(folder: Path) -> int:
        return int(load((folder / _CHECKPOINT).read_bytes())["done"])

    def _kill(self, name: str) -> None:
        """The worker alone, which leaves its children to notice, or all of them as a power cut would."""
        self.stack.kill(name, family=self.random.random() < 0.5)
        self.auditor.note_episodes()
        time.sleep(self.random.uniform(1, 5))
        self.stack.start(name)

    def _a_while(self) -> None:
        time.sleep(self.random.uniform(10, 25))

    def _server_away(self, name: str) -> None:
        self.stack.kill(name)
        self._a_while()
        self.stack.start(name)
        self.stack.await_server(name)

    def _remote_away(self) -> None:
        (share := self.stack.folder / "share").rename(away := share.with_name("unmounted"))
        self._a_while()
        away.rename(share)

    def _disk_full(self, name: str) -> None:
        """The workspace must be a small file system of its own."""
        if not (folder := self.stack.folder / name).is_mount():
            raise RuntimeError(f"{folder} has no disk of its own to fill.")
        with (path := folder / "ballast").open("wb", buffering=0) as ballast:
            for _ in range(self.random.randint(100, 200)):
                with suppress(OSError):
                    free = os.statvfs(folder)
                    os.posix_fallocate(ballast.fileno(), path.stat().st_size, free.f_bavail * free.f_frsize)
                time.sleep(0.1)
        path.unlink()

    def _edit_params(self) -> None:
        workspace = self._workspace()
        Workspace.prepare(workspace.root, settings=[f"decoder.rate={workspace.params().decoder.rate * 1.1}"])
