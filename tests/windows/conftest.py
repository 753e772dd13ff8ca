"""`make test-windows` runs these on Windows Python, after from_linux.py has made on Linux what they compare with."""

import os
import sys
from pathlib import Path

import pytest

if sys.platform != "win32":
    collect_ignore_glob = ["*.py"]


@pytest.fixture(scope="session")
def from_linux():
    return Path(os.environ["WANTOFIGHT_FROM_LINUX"])
