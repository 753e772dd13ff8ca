"""Finds the bytes of a saved state that differ from one process to the next and mean nothing to the game."""

import base64
import json
import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ...episodes.errors import WanToFightError
from ...episodes.keys import PLAYERS
from ..bots.moves import mash
from ..libretro.console import Console
from ..libretro.game import read_start
from ..libretro.spec import LibretroSpec
from .findings import Finding, sure_if

_ROWS_AFTER_LOAD, _REPLAY_ROWS, _MOST_SPANS = 4, 150, 24
_FILLS = ("17", "170")
"""What glibc fills new memory with. Elsewhere, two processes still differ in their addresses."""


def find_junk(document: Mapping[str, Any], folder: Path) -> tuple[Finding, bool]:
    """And whether the first start is then the same bytes in every process, as it may not be if it comes from `boot`."""
    one, other = (_states_elsewhere(document, folder, fill) for fill in _FILLS)
    differs = np.zeros(max(map(len, (*one, *other))) + 2, bool)
    for states in zip(one, other, strict=True):
        first, second = (np.frombuffer(state, np.uint8, min(map(len, states))) for state in states)
        differs[1 : len(first) + 1] |= first != second
    spans = np.flatnonzero(np.diff(differs)).reshape(-1, 2).tolist()
    with Console(LibretroSpec.parse(document, folder / "game.yaml"), folder) as console:
        state = read_start(console.spec.starts[0], console, folder).core
        played = _replay(console, state)
        # A game may seed its dice from the clock, and that is no junk.
        junk = [
            {"offset": begin, "bytes": end - begin}
            for begin, end in spans[:_MOST_SPANS]
            if end <= len(state) and _replay(console, state[:begin] + bytes(end - begin) + state[end:]) == played
        ]
    evidence = f"of the spans in which two processes' states differ, {len(junk)} of {len(spans)} do not affect play"
    is_whole = len(junk) == len(spans)
    return Finding("junk", sure_if(is_whole), evidence, {"junk": junk} if junk else {}), is_whole


def _replay(console: Console, state: bytes) -> int | None:
    try:
        console.core.load(state)
    except WanToFightError:
        return None
    random, digest = np.random.default_rng(0), 0
    for row in np.stack([mash(_REPLAY_ROWS, random) for _ in range(PLAYERS)], axis=1):
        console.run_row(console.pads(row))
        digest = hash((digest, console.core.frame().tobytes(), console.core.ram().tobytes()))
    return digest


def _states_elsewhere(document: Mapping[str, Any], folder: Path, fill: str) -> list[bytes]:
    answer = folder / f"states-{fill}.json"
    done = subprocess.run(
        [sys.executable, "-m", __name__, answer],
        input=json.dumps(document),
        env=os.environ | {"MALLOC_PERTURB_": fill},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}"
        raise WanToFightError(f"The core failed in a second process, as collection would run it: {cause}")
    return [base64.b64decode(state) for state in json.loads(answer.read_text())]


def _save_states(answer: Path) -> None:
    """The start, and the core's state soon after loading it. Into a file, since cores write to standard output."""
    console = Console(LibretroSpec.parse(json.load(sys.stdin), answer), answer.parent)
    console.core.load(start := read_start(console.spec.starts[0], console, answer.parent).core)
    for _ in range(_ROWS_AFTER_LOAD):
        console.run_row([])
    answer.write_text(json.dumps([base64.b64encode(state).decode() for state in (start, console.core.save())]))


if __name__ == "__main__":
    _save_states(Path(sys.argv[1]))
