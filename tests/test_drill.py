"""The short drill, with no rights of root, from a wheel that is installed outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from wantofight.flows.workspace.params import TEMPLATES as ROOT

pytestmark = pytest.mark.release


def test_the_wheel_passes_the_short_drill(tmp_path):
    leave = shutil.ignore_patterns(".*", "tests", "workspace", "build", "dist", "*.egg-info")
    shutil.copytree(ROOT, tmp_path / "source", ignore=lambda at, names: leave(at, names) if Path(at) == ROOT else ())
    for folder in ("ops", "requirements"):
        shutil.copytree(ROOT / folder, tmp_path / "elsewhere" / folder)
    pip, python = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--quiet"], tmp_path / "venv/bin/python"
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, tmp_path / "source"], check=True)
    shutil.rmtree(tmp_path / "source")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    subprocess.run([*pip, "--python", python, "install", "--no-deps", *tmp_path.glob("*.whl")], check=True)
    # The dependencies are borrowed. A path in a .pth file does not bring the editable install with it.
    (packages,) = tmp_path.glob("venv/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    local = {name: value for name, value in os.environ.items() if not name.startswith(("MLFLOW_", "PREFECT_"))}

    def run(*arguments):
        return subprocess.run(
            [python, *arguments], cwd=tmp_path / "elsewhere", env=local, stdout=subprocess.PIPE, check=True
        ).stdout

    where = run(
        "-c", "import wantofight; assert wantofight.Engine.load().size == (128, 96); print(wantofight.__file__)"
    )
    assert Path(where.decode().strip()).is_relative_to(packages)
    assert list(packages.glob("wantofight/models/shipped/onnx/*.onnx"))
    counts = json.loads(run("-m", "ops.drill", tmp_path / "drill", "--short"))
    assert sum(counts["faults"].values()) == 2 and counts["episodes"] > 0 and counts["engines"] == 2
    assert len(counts["broken"]) == 8 and not any(counts["broken"].values())
