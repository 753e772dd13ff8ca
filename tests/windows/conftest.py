"""`make test-windows` runs these on Windows Python, after from_linux.py has made on Linux what they compare with."""

import ctypes
import os
import sys
from pathlib import Path

import pytest

if sys.platform != "win32":
    collect_ignore_glob = ["*.py"]
else:
    # Wine starts its desktop for whoever first needs it. Started by a command, it would keep that one's pipes open.
    ctypes.WinDLL("user32").GetDesktopWindow()


@pytest.fixture(scope="session")
def from_linux():
    return Path(os.environ["WANTOFIGHT_FROM_LINUX"])
