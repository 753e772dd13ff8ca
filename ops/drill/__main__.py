"""python -m ops.drill FOLDER: set up, see a promotion and a refusal, and then strike."""

import json
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from .stack import HOSTS, SERVERS, TRAINER, Stack

# A dozen traces make the guards too coarse to use, and a few steps reach no floor. The first decoder is spoilt, so
# that the next is clearly better.
_PROMOTION = "promotion={gain: psnr, least_gain: 0.001, floors: {}, guards: {}, slowdown: 0.9}"
_SETTINGS = (
    _PROMOTION, "cluster.checkpoint_minutes=0.01", "protocols.contact=1", "examples.frames=100", "decoder.steps=0",
    # A decoder of blocks draws the whole picture, so a few steps of it show in any score.
    "codec_model.kind=small", "codec_model.channels=8", "transformer.patch=[1, 6]", "transformer.weigh_input=false",
    "sampler.levels=[1, 0.7, 0.2, 0.1]", "codec.latent_noise=0.2", "decoder.latent_noise=0.4",
)  # fmt: skip
_SHORT = ("kill during collection",)


def _expect(words: str, text: str) -> None:
    print(text.strip(), file=sys.stderr, flush=True)
    if words not in text:
        raise RuntimeError(f"Expected {words!r}.")


def set_up(stack: Stack) -> None:
    """As docs/operations.md has it."""
    from wantofight.flows.hosts.server import hosts_online, server

    for name in SERVERS:
        stack.start(name)
    options = ["--profile=smoke", f"--game={stack.game}", f"--remote={stack.remote}"]
    for host in HOSTS:
        stack.command(host, "init", "--role=emulator", *options)
    for name in (TRAINER, "auditor"):
        stack.command(name, "init", "--role=trainer", *options, *(f"--set={own}" for own in _SETTINGS))
    for name in SERVERS:
        stack.await_server(name)
    stack.command(TRAINER, "deploy", "--cron=never")
    for name in (*HOSTS, TRAINER):
        stack.start(name)
    with server() as client:
        stack.wait("the hosts", lambda: hosts_online(client, "wantofight", "batch") == len(HOSTS))
        stack.wait("the trainer", lambda: hosts_online(client, "wantofight", "retrain"))


def rehearse(stack: Stack) -> None:
    """A collection, a scheduled retraining, a promotion and a refusal."""
    from .checks import flow_runs, unfinished

    _expect("The dataset is now version", stack.command(TRAINER, "collect", "--remote", "--hours=0.01"))
    stack.command(TRAINER, "deploy", "--cron=* * * * *", "--timezone=Asia/Tokyo")
    stack.wait("the schedule", lambda: any(run.auto_scheduled and run.run_count for run in flow_runs()), every=2)
    stack.command(TRAINER, "deploy", "--cron=never")
    stack.wait("the first engine", lambda: not unfinished(), every=3)
    _expect("There was no champion", stack.command(TRAINER, "engines"))
    _expect("Nothing to do", stack.command(TRAINER, "retrain", "--remote"))


def contests(stack: Stack) -> None:
    _expect("trained from version 1, was promoted", stack.command(TRAINER, "retrain", "--set=decoder.steps=60"))
    _expect("was refused", stack.command(TRAINER, "retrain", "--set=decoder.steps=1"))


def main(
    folder: Annotated[
        Path, typer.Argument(help="A new folder. In an earlier drill's, it goes straight to the faults.")
    ],
    short: Annotated[bool, typer.Option("--short", help="One fault, and no need to be root.")] = False,
    game: str = "boxing",
    seed: int = 0,
    only: Annotated[list[str] | None, typer.Option(help="Strike with this fault alone. Can be repeated.")] = None,
) -> None:
    """Prints the counts as JSON, and fails if anything that must hold did not."""
    used = (folder / "mlflow.db").exists()
    stack = Stack(folder.resolve(), game)
    # Prefect reads its settings on import, so these wait for the stack's.
    from .checks import Auditor
    from .faults import Faults

    with ExitStack() as cleanup:
        for name in () if short else (*HOSTS, TRAINER):
            (disk := stack.folder / name).mkdir(exist_ok=True)
            subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1g", "tmpfs", disk], check=True)
            cleanup.callback(subprocess.run, ["umount", "--lazy", str(disk)])
        cleanup.callback(stack.stop)
        set_up(stack)
        if not used:
            rehearse(stack)
            contests(stack)
        auditor, broken, struck = Auditor(stack), Counter[str](), Counter[str]()
        faults, stack.struck = Faults(stack, auditor, seed), True
        chosen = [(name, dict(faults.all())[name]) for name in only or _SHORT] if short or only else faults.all()
        for name, strike in chosen:
            began = time.monotonic()
            strike()
            found = auditor.check() | {"not_resumed": faults.not_resumed}
            struck[name], faults.not_resumed = struck[name] + 1, []
            broken.update({check: len(things) for check, things in found.items()})
            verdict = {check: things for check, things in found.items() if things} or "all holds"
            print(f"{name}, {time.monotonic() - began:.0f} s: {verdict}", file=sys.stderr, flush=True)
    totals = {"episodes": len(auditor.seen), "needed_a_next_run": faults.second_runs}
    print(json.dumps({"faults": struck, "broken": broken, **totals}, indent=1))
    raise typer.Exit(any(broken.values()))


if __name__ == "__main__":
    typer.run(main)
