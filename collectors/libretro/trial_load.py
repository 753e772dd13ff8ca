"""Loads a stranger's saved state in another process first, since a core may crash on one that is not its own."""

import json
import subprocess
import sys
from functools import lru_cache
from pathlib import Path

from .core import Core


@lru_cache(maxsize=64)
def loads_safely(library: Path, rom: Path, system: Path, options: tuple[tuple[str, str], ...], state: bytes) -> bool:
    command = [sys.executable, "-m", __name__, str(library), str(rom), str(system), json.dumps(dict(options))]
    return not subprocess.run(command, input=state, capture_output=True).returncode


if __name__ == "__main__":
    core = Core(Path(sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3]), json.loads(sys.argv[4]))
    core.run([])
    core.load(sys.stdin.buffer.read())
    core.run([])
    core.close()
