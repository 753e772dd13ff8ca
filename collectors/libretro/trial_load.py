"""Tries a ROM, or a stranger's saved state, in another process first, since a core may crash on what is not its own."""

import json
import subprocess
import sys
from functools import lru_cache
from pathlib import Path

import numpy as np

from ...episodes.errors import WanToFightError
from ...episodes.keys import PLAYERS
from ...episodes.scene import fight_frames
from .core import Core
from .machine import BUTTONS

_REFUSED, _ANOTHER_GAME = 11, 12
"""Exit statuses that no crash gives."""
_PATIENCE_SECONDS, _TRIED_FRAMES, _FIRST_FRAMES, _FROZEN_FRAMES, _TAP_FRAMES = 300, 30, 8, 600, 5
_REWRITTEN = 1 / 3
Options = dict[str, str]


def try_rom(library: Path, rom: Path, system: Path, options: Options) -> None:
    """An orderly refusal is left to be raised in this process."""
    if (status := _trial(library, rom, system, options, b"")) not in (0, _REFUSED):
        fate = "hung" if status is None else f"crashed, with status {status},"
        raise WanToFightError(
            f"The core {library.name} {fate} on {rom}. Check that the ROM is whole and for this core."
        )


def try_state(library: Path, rom: Path, system: Path, options: Options, state: bytes, source: Path) -> None:
    if (status := _trial(library, rom, system, options, state)) == _ANOTHER_GAME:
        raise WanToFightError(
            f"The saved state in {source} does not run on with {rom.name}, so another game or another version of it "
            "seems to have saved it. Use the core and ROM that saved it."
        )
    if status != 0:
        raise WanToFightError(
            f"{library.name} refused the saved state in {source}. Use the core and ROM that saved it."
        )


def _trial(library: Path, rom: Path, system: Path, options: Options, state: bytes) -> int | None:
    command = (sys.executable, "-m", __name__, str(library), str(rom), str(system), json.dumps(options))
    return _status(command, state, (library.stat().st_mtime_ns, rom.stat().st_mtime_ns))


@lru_cache(maxsize=64)
def _status(command: tuple[str, ...], state: bytes, changed: tuple[int, int]) -> int | None:
    try:
        return subprocess.run(command, input=state, capture_output=True, timeout=_PATIENCE_SECONDS).returncode
    except subprocess.TimeoutExpired:
        return None


def _runs_on(core: Core) -> bool:
    """A core's state does not name its game. Under another ROM, the program runs wild at once or else it hangs."""
    frames, memories = [], [core.ram()]
    for _ in range(_FIRST_FRAMES):
        core.run([])
        frames.append(core.frame())
        memories.append(core.ram())
    changed = np.diff(memories, axis=0) != 0
    if changed.size and changed.mean(axis=1).max() > _REWRITTEN and fight_frames(frames) < len(frames):
        return False
    for frame in range(_FROZEN_FRAMES):
        core.run([[BUTTONS[frame // _TAP_FRAMES % len(BUTTONS)]]] * PLAYERS)
        if not np.array_equal(core.frame(), frames[-1]):
            return True
    return False


def _main(library: str, rom: str, system: str, options: str) -> int:
    try:
        core = Core(Path(library), Path(rom), Path(system), json.loads(options))
    except WanToFightError:
        return _REFUSED
    try:
        for _ in range(_TRIED_FRAMES):
            core.run([])
        core.ram()
        core.load((state := sys.stdin.buffer.read()) or core.save())
        return _ANOTHER_GAME if state and not _runs_on(core) else 0
    except WanToFightError:
        return _REFUSED
    finally:
        core.close()


if __name__ == "__main__":
    sys.exit(_main(*sys.argv[1:]))
