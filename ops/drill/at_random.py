"""The random mode: a seed picks each fault, and the moment of a collection or a retraining at which it strikes.

Several faults strike one job, so that they also meet the recovery from those before them.
"""

import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from random import Random
from typing import Any
from uuid import UUID

from wantofight.flows.hosts.dispatch import submit
from wantofight.flows.hosts.server import Job

from .checks import state_of, unfinished
from .faults import Faults
from .stack import HOSTS, TRAINER

_HOURS, _STRUCK_SHARE = 0.1, 0.6
_MOST_FAULTS: dict[Job, int] = {"collect": 6, "retrain": 10}
_MOST_FAILURES = 2
"""Of runs in a row that no fault struck. The first may have met what a fault left, and the second must not."""


class RandomFaults:
    def __init__(self, faults: Faults) -> None:
        self._faults, self._stack, self._random = faults, faults.stack, faults.random
        self._struck_stages: set[str] = set()

    def rounds(self, count: int) -> Iterator[list[str]]:
        """Gives the faults of each job once it has completed. Two collections come before each retraining."""
        jobs: list[Job] = []
        while count:
            jobs = jobs or ["retrain", "collect", "collect"]
            job = jobs.pop()
            struck = self._round(job, min(count, self._random.randint(_MOST_FAULTS[job] // 2, _MOST_FAULTS[job])))
            count -= len(struck)
            yield struck

    def _round(self, job: Job, most: int) -> list[str]:
        parameters: dict[str, Any] = {"hours": _HOURS} if job == "collect" else {}
        run, struck, failures = submit("wantofight", job, parameters), list[str](), 0
        self._struck_stages = set()
        while True:
            if len(struck) < most and (moment := self._await_moment(job, run)):
                name, strike = self._random.choice(self._choices(job, moment))
                print(f"  {name}, during {moment}", file=sys.stderr, flush=True)
                strike()
                struck, failures = [*struck, f"{name} in {'collection' if job == 'collect' else 'training'}"], 0
                continue
            self._stack.wait("all runs to end", lambda: not unfinished(), every=3)
            if (state := state_of(run)).is_completed():
                return struck
            print(f"  The run ended as {state.name}: {state.message}", file=sys.stderr, flush=True)
            if (failures := failures + 1) == _MOST_FAILURES:
                self._faults.not_resumed.append(f"the next {job} failed too: {state.message}")
                return struck
            self._faults.second_runs += 1
            run = submit("wantofight", job, parameters)

    def _choices(self, job: Job, moment: str) -> list[tuple[str, Callable[[], None]]]:
        strikes, machine = self._faults.strikes, moment if job == "collect" else TRAINER
        choices: list[tuple[str, Callable[[], None]]] = [
            *[("kill", partial(strikes.kill, machine))] * 2,
            ("Prefect restarted", strikes.restart_prefect),
            ("Prefect away", partial(strikes.server_away, "prefect")),
            ("remote away", strikes.remote_away),
            ("disk full", partial(strikes.disk_full, machine)),
        ]
        if job == "retrain":
            choices += [
                ("MLflow away", partial(strikes.server_away, "mlflow")),
                ("edit params.yaml", strikes.edit_params),
            ]
        return choices

    def _await_moment(self, job: Job, run: UUID) -> str | None:
        """The host that is collecting, or the stage that is running. None if the run ends first."""
        auditor, asked = self._faults.auditor, time.monotonic()
        auditor.note_episodes()
        known, wanted = set(auditor.seen), self._random.randint(1, 4)
        chance = self._random.random()

        def moment() -> str | bool:
            nonlocal asked
            if found := self._collecting_host(known, wanted) if job == "collect" else self._new_stage(chance):
                return found
            if time.monotonic() - asked < 3:
                return False
            asked = time.monotonic()
            return state_of(run).is_final()

        found = self._stack.wait("a moment to strike", moment, every=0.2)
        time.sleep(chance * (2 if job == "retrain" else 0.2))
        return found if isinstance(found, str) else None

    def _collecting_host(self, known: set[str], wanted: int) -> str | None:
        played = self._faults.auditor.note_episodes()
        return next((host for host in HOSTS if len(played[host] - known) >= wanted), None)

    def _new_stage(self, chance: float) -> str | None:
        """Each stage has one turn in a round, so that the retraining gets further between faults."""
        for stage in self._stack.stages().keys() - self._struck_stages:
            self._struck_stages.add(stage)
            # By name and not by order, which depends on the machine's speed.
            if Random(f"{chance}{stage}").random() < _STRUCK_SHARE:
                return stage
        return None
