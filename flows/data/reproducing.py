"""Runs `dvc repro` for one stage, in a process of its own that has PyTorch imported already."""

import logging
import multiprocessing
import os
import re
import sys
import traceback
from collections.abc import Callable
from contextlib import chdir, suppress
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import psutil

from ..workspace.processes import end_with_owner, ownership, stop_family

_CLI = "wantofight.cli.main"
_PRELOADED = [
    _CLI, "wantofight.flows.stages.runner", "dvc.cli.parser", "dvc.repo.index", "dvc.schema", "dvc.stage.loader",
    "dvc_data.index", "networkx", "torch", "torch._dynamo",
]  # fmt: skip
"""Importing them takes longer than most stages do. None opens a GPU, which a fork could not use."""
_OWN_COMMAND = re.compile(r"wantofight (stage \w+|data track) --workspace \.")
_POLL_SECONDS = 5


def reproduce(root: Path, stage: str, meanwhile: Callable[[], None]) -> int:
    """Gives the exit status, which is negative after a signal. Progress and errors show; DVC's hints do not."""
    multiprocessing.set_forkserver_preload(_PRELOADED)
    # Windows cannot fork, and the libraries of macOS do not survive it.
    context: Any = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")
    process = context.Process(target=_repro, args=(root, stage, os.environ | ownership()))
    # The child would otherwise run a user's script again, if that calls `wantofight.evaluate` with no guard.
    script, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        process.start()
    finally:
        sys.modules["__main__"] = script
    try:
        while True:
            process.join(_POLL_SECONDS)
            if (status := process.exitcode) is not None:
                return int(status)
            meanwhile()
    finally:
        if process.is_alive():
            with suppress(psutil.NoSuchProcess):
                stop_family(psutil.Process(process.pid))


def _repro(root: Path, stage: str, environment: dict[str, str]) -> None:
    from dvc.cli import main
    from dvc.stage import run

    os.environ.clear()
    os.environ.update(environment)
    os.chdir(root)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    # DVC warns of an empty input, which the warm start's folder is in every first run.
    logging.getLogger("dvc.output").setLevel(logging.ERROR)
    end_with_owner()
    # `top` then shows which stage this is.
    with suppress(OSError):
        Path("/proc/self/comm").write_text(stage, encoding="utf-8")
    in_shell = run._run

    def run_command(executable: str | None, command: str, **options: Any) -> None:
        if _OWN_COMMAND.fullmatch(command):
            with chdir(options["cwd"]):
                _run_here(command)
        else:
            in_shell(executable, command, **options)

    run._run = run_command
    sys.exit(main(["--wait-for-lock", "repro", "--single-item", stage]))


def _run_here(command: str) -> None:
    """A failure leaves as SystemExit, since DVC would cut any other exception down to one line."""
    # DVC knows its own locks by the command line.
    before, sys.argv = sys.argv, command.split()
    try:
        import_module(_CLI).main()
    except SystemExit as ended:
        if ended.code:
            raise
    except Exception:
        sys.exit(traceback.format_exc())
    finally:
        sys.argv = before
