"""Starts the drill again with an ordinary user's rights, and with small disks that only it can see."""

import os
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

_RESTARTED = "WANTOFIGHT_DRILL_RESTARTED"
_UNSHARE = ["unshare", "--user", "--map-current-user", "--keep-caps", "--mount"]
_MOUNT_EACH = 'while [ "$1" != -- ]; do mount -t tmpfs -o size=1g tmpfs "$1"; shift; done; shift; exec "$@"'
_DROP_RIGHTS = ["setpriv", "--inh-caps=-all", "--ambient-caps=-all", "--bounding-set=-all"]


def restart_unprivileged(disks: Sequence[Path]) -> None:
    """Root ignores a file's mode, and so would miss what read-only files do to everyone else."""
    is_privileged = not re.search(r"^CapEff:\s0+$", Path("/proc/self/status").read_text(), re.MULTILINE)
    if _RESTARTED in os.environ or not (disks or is_privileged):
        return
    command = [*_DROP_RIGHTS, sys.executable, *sys.orig_argv[1:]]
    if disks:
        if refusal := subprocess.run([*_UNSHARE, "true"], capture_output=True, text=True).stderr:
            sys.exit(f"The drill mounts its disks in a user namespace, which this system refuses: {refusal.strip()}")
        for disk in disks:
            disk.mkdir(parents=True, exist_ok=True)
        command = [*_UNSHARE, "sh", "-ec", _MOUNT_EACH, "sh", *map(str, disks), "--", *command]
    os.execvpe(command[0], command, os.environ | {_RESTARTED: "1"})
