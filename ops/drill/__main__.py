"""python -m ops.drill FOLDER: set the machines up, strike them with faults, and check that nothing was lost."""

import json
import signal
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .privileges import restart_unprivileged
from .stack import HOSTS, TRAINER, Stack

if TYPE_CHECKING:
    from .faults import Faults


def _short(faults: "Faults") -> Iterator[list[str]]:
    from .rehearsal import expect, nothing_new, promotion

    faults.kill_collecting()
    faults.restart_prefect(outlast_leases=False)
    expect("There was no champion", faults.stack.command(TRAINER, "engines"))
    nothing_new(faults.stack)
    promotion(faults.stack)
    yield ["kill during collection", "Prefect restarted in a scheduled retraining"]


def _scripted(faults: "Faults", only: list[str], is_new: bool) -> Iterator[list[str]]:
    from .rehearsal import first_engine, nothing_new, promotion, refusal

    scripted = faults.all()
    if unknown := set(only) - dict(scripted).keys():
        raise typer.BadParameter(f"There is no fault {unknown.pop()!r}. They are: {', '.join(dict(scripted))}.")
    for scene in (first_engine, nothing_new, promotion, refusal) if is_new else ():
        scene(faults.stack)
    for name, strike in [(name, dict(scripted)[name]) for name in only] or scripted:
        strike()
        yield [name]


def main(
    folder: Annotated[
        Path, typer.Argument(help="A new folder. In an earlier drill's, it goes straight to the faults.")
    ],
    short: Annotated[bool, typer.Option("--short", help="Two faults, in a first retraining and before it.")] = False,
    random: Annotated[int, typer.Option(min=0, help="Strike with this many faults, picked by the seed.")] = 0,
    only: Annotated[list[str] | None, typer.Option(help="Strike with this fault alone. Can be repeated.")] = None,
    game: str = "boxing",
    seed: int = 0,
) -> None:
    """Prints the counts as JSON, and fails if anything that must hold did not."""
    if short + bool(random) + bool(only) > 1:
        raise typer.BadParameter("Give one of --short, --random and --only.")
    restart_unprivileged([] if short else [folder / name for name in (*HOSTS, TRAINER)])
    # So that the servers and workers are stopped too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    is_new, broken, struck = not (folder / "mlflow.db").exists(), Counter[str](), Counter[str]()
    with closing(Stack(folder.resolve(), game)) as stack:
        # Prefect reads its settings on import, so these wait for the stack's.
        from .at_random import RandomFaults
        from .checks import Auditor
        from .faults import Faults
        from .rehearsal import set_up

        set_up(stack)
        faults, began = Faults(stack, auditor := Auditor(stack), seed), time.monotonic()
        rounds = _short(faults) if short else _scripted(faults, only or [], is_new)
        for names in RandomFaults(faults).rounds(random) if random else rounds:
            found, faults.not_resumed = auditor.check() | {"not_resumed": faults.not_resumed}, []
            struck.update(names)
            broken.update({check: len(things) for check, things in found.items()})
            verdict = {check: things for check, things in found.items() if things} or "all holds"
            print(f"{time.monotonic() - began:.0f} s, after {', '.join(names)}: {verdict}", file=sys.stderr, flush=True)
    totals = {"episodes": len(auditor.seen), "engines": auditor.engines, "needed_a_next_run": faults.second_runs}
    print(json.dumps({"faults": struck, "broken": broken, **totals}, indent=1))
    raise typer.Exit(any(broken.values()))


if __name__ == "__main__":
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    app.command()(main)
    app()
