"""The two installs that have no PyTorch, each in a clean environment and by the lines that the docs give."""

import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from playwright.sync_api import expect

from wantofight import Engine
from wantofight.episodes.trace import write_trace
from wantofight.flows.workspace.params import TEMPLATES as ROOT
from wantofight.models.engine import play_trace

pytestmark = pytest.mark.release


class Environment:
    def __init__(self, folder):
        self.folder, self.venv = folder, folder / "venv"
        leave = shutil.ignore_patterns(".*", "tests", "workspace", "build", "dist", "*.egg-info")
        shutil.copytree(ROOT, folder / "checkout", ignore=lambda at, names: leave(at, names) if at == str(ROOT) else ())
        subprocess.run([sys.executable, "-m", "venv", self.venv], check=True)
        self.variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def pip(self, *arguments):
        command = [self.venv / "bin/pip", "install", "--quiet", "--disable-pip-version-check", *arguments]
        subprocess.run(command, cwd=self.folder / "checkout", env=self.variables, check=True)

    def start(self, *arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(
            [self.venv / "bin/wantofight", *arguments], cwd=self.folder, env=self.variables, **pipes
        )

    def run(self, *arguments, fails=False):
        errors = (process := self.start(*arguments)).communicate()[1]
        assert bool(process.returncode) == fails, errors
        return errors


def test_the_light_install_plays_and_the_emulator_host_s_then_collects(tmp_path, random_keys, page):
    light = Environment(tmp_path)
    light.pip("-c", "constraints.txt", "--no-compile", "-r", "requirements/play.txt")
    light.pip("--no-deps", ".")
    assert sum(path.lstat().st_size for path in light.venv.rglob("*")) < 400e6

    write_trace(tmp_path / "keys.csv", random_keys(20))
    light.run("generate", "--keys", "keys.csv", "--out", "made.npy")
    light.run("generate", "--keys", "keys.csv", "--out", "made.mp4", "--enlarge")
    engine = Engine.load("shipped")
    assert np.array_equal(
        np.load(tmp_path / "made.npy"), list(play_trace(engine, engine.starts[0], random_keys(20), 0))
    )
    server = light.start("play", "--port", "0")
    try:
        page.goto(next(word for word in server.stdout.readline().split() if word.startswith("http")))
        expect(page.locator("body")).to_have_attribute("data-state", "demo")
        page.keyboard.press("Enter")
        expect(page.locator("#stage")).to_have_attribute("data-frame", re.compile(r"\d\d"))
    finally:
        server.kill()
        server.communicate()
    assert "`pip install .`" in light.run("play", "--backend", "torch", fails=True)
    assert "-r requirements/host.txt`" in light.run("init", fails=True)
    assert "needs cv2" in light.run("play", "--game", "arena", fails=True)

    light.pip("-c", "constraints.txt", "--no-compile", "-r", "requirements/play.txt", "-r", "requirements/host.txt")
    light.run("init", "--role", "emulator", "--profile", "smoke", "--remote", "share", "--workspace", "host")
    light.run("collect", "--hours", "0.003", "--workspace", "host")
    assert len(list(tmp_path.glob("share/wantofight/ledger/batches/collected-*.json"))) == 1
    assert not [*light.venv.glob("lib/*/site-packages/torch"), *light.venv.glob("lib/*/site-packages/mlflow")]
    assert "needs torch, which is not installed. Run `pip install .`" in light.run(
        "doctor", "--profile", "quick", "--workspace", "host", fails=True
    )
