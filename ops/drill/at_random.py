"""The random mode: a seed picks each fault, and the moment of a collection or a retraining at which it strikes.

Up to three strike at once, and several times in one job, so that they also meet the recovery from each other.
"""

import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from operator import call
from random import Random
from typing import Any
from uuid import UUID

from wantofight.flows.hosts.dispatch import submit
from wantofight.flows.hosts.server import Job

from .checks import state_of, unfinished
from .faults import Faults
from .stack import HOSTS, TRAINER
from .strikes import Strikes

_HOURS, _STRUCK_SHARE = 0.05, 0.5
_MOST_FAULTS: dict[Job, int] = {"collect": 6, "retrain": 20}
_MOST_AT_ONCE = 3
_MOST_FAILURES = 2
"""Of runs in a row that no fault struck. The first may have met what a fault left, and the second must not."""
_Strike = Callable[[Strikes], None]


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
                struck, failures = struck + self._strike(job, moment, most - len(struck)), 0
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

    def _strike(self, job: Job, moment: str, most: int) -> list[str]:
        machine, random = moment if job == "collect" else TRAINER, self._random
        prefect: dict[str, _Strike] = {
            "Prefect restarted": Strikes.restart_prefect,
            "Prefect away": partial(Strikes.server_away, name="prefect"),
        }
        choices: list[tuple[str, _Strike]] = [
            random.choice(list(prefect.items())),
            ("kill", partial(Strikes.kill, name=machine)),
            ("remote away", Strikes.remote_away),
        ]
        if job == "collect":
            choices += [("disk full", partial(Strikes.disk_full, name=machine))]
        else:
            # Nobody can edit a file on a disk that is full.
            disk: dict[str, _Strike] = {
                "disk full": partial(Strikes.disk_full, name=machine),
                "edit params.yaml": Strikes.edit_params,
            }
            choices += [random.choice(list(disk.items())), ("MLflow away", partial(Strikes.server_away, name="mlflow"))]
        chosen = dict(random.sample(choices, min(most, random.randint(1, _MOST_AT_ONCE))))
        print(f"  During {moment}: {', '.join(chosen)}", file=sys.stderr, flush=True)
        with ThreadPoolExecutor(len(chosen)) as pool:
            # Each has its own generator, since threads would draw from one in any order.
            strikers = [Strikes(self._stack, self._faults.auditor, Random(random.random())) for _ in chosen]
            list(pool.map(call, chosen.values(), strikers))
        return [f"{name} in {'collection' if job == 'collect' else 'training'}" for name in chosen]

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
