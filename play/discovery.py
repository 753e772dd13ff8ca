"""Runs `discover --check` for the set-up page, in the background, and keeps what it proposes until that is taken."""

import shutil
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread

from ..collectors.discovery.audit import Audit, audit
from ..collectors.libretro.spec import LibretroSpec
from ..episodes.errors import WanToFightError
from ..episodes.yaml_file import read_yaml, write_yaml

EFFORT = 1.0


class _Abandoned(Exception):
    """The page asked for the search to stop."""


class Search:
    """From one saved state of the game that `source` describes."""

    def __init__(self, source: Path, state: bytes) -> None:
        self._source, self._read = source, LibretroSpec.parse(read_yaml(source), source)
        self._doing, self._share, self._abandoned = "Switching a second console on", 0.0, Event()
        self._audit: Audit | None = None
        self._problem: str | None = None
        self.proposed: LibretroSpec | None = None
        """The game file as it would be, once the search has ended with something to change."""
        self._thread = Thread(target=self._run, args=(state,), daemon=True)
        self._thread.start()

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    def abandon(self) -> None:
        self._abandoned.set()
        self._thread.join()

    def describe(self) -> dict[str, object]:
        if self.is_running:
            return {"running": True, "doing": self._doing, "share": self._share}
        if (done := self._audit) is None:
            return {"running": False, "problem": self._problem}
        faults = [f"The file's {name}: {finding}" for name, passed, finding in done.checks if not passed]
        faults += [f"The proposal's {name}: {finding}" for name, passed, finding in done.found.checks if not passed]
        return {
            "running": False,
            "problem": self._problem,
            "doubts": faults + [str(finding) for finding in done.found.findings if finding.confidence != "sure"],
            "sure": [str(finding) for finding in done.found.findings if finding.confidence == "sure"],
            "changes": list(done.corrections) if self.proposed else [],
        }

    def apply(self, source: Path, target: Path) -> None:
        """Write the proposal to `target`, and keep a copy of what was there."""
        if self.is_running or self._audit is None or self.proposed is None:
            raise WanToFightError("There is nothing to take. Pause in a fight, and press Discover.")
        document = read_yaml(source)
        now = LibretroSpec.parse(document, source)
        if any(getattr(now, name) != getattr(self._read, name) for name in self._audit.corrections):
            raise WanToFightError("The game file has been edited since the search began. Press Discover again.")
        LibretroSpec.parse(self._audit.corrected(document), target)
        if target.exists():
            copies = (target.with_name(f"{target.name}.before-{number}") for number in count(1))
            shutil.copy(target, next(copy for copy in copies if not copy.exists()))
        write_yaml(target, document)
        self.proposed = None

    def _run(self, state: bytes) -> None:
        try:
            with TemporaryDirectory(prefix="wantofight-") as scratch:
                (path := Path(scratch, "paused.state")).write_bytes(state)
                self._audit = audit(self._source, path, EFFORT, self._report)
            if self._audit.corrections:
                self.proposed = LibretroSpec.parse(self._audit.corrected(read_yaml(self._source)), self._source)
        except _Abandoned:
            self._problem = "The search was stopped."
        except Exception as error:
            self._problem = (
                str(error) if isinstance(error, WanToFightError | OSError) else f"The search failed: {error!r}"
            )

    def _report(self, doing: str, share: float) -> None:
        if self._abandoned.is_set():
            raise _Abandoned
        self._doing, self._share = doing, share
