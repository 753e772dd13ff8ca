import shutil
import subprocess
import sys
from pathlib import Path

import pytest

if sys.platform == "win32":
    # These need X11. Those in windows/ are their counterparts.
    collect_ignore = ["test_hotkey.py", "test_recorder.py", "test_retroarch.py"]
else:
    collect_ignore = ["windows"]
FAKES = Path(__file__).parent / "fakes"


@pytest.fixture
def display(monkeypatch):
    """A screen of the test's own."""
    from Xlib.display import Display

    assert shutil.which("Xvfb"), "These tests need: apt-get install xvfb retroarch libgl1-mesa-dri"
    options = ["-displayfd", "1", "-nolisten", "tcp", "-noreset", "-screen", "0", "640x480x24"]
    with subprocess.Popen(["Xvfb", *options], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        monkeypatch.setenv("DISPLAY", f":{server.stdout.readline().strip()}")
        monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
        try:
            yield Display()
        finally:
            server.terminate()


@pytest.fixture
def open_window(display):
    def make(title, left=0, top=0, colour=0):
        screen = display.screen()
        window = screen.root.create_window(left, top, 128, 96, 0, screen.root_depth, background_pixel=colour)
        window.set_wm_name(title)
        window.map()
        display.sync()
        return window

    return make


@pytest.fixture
def gamepad_bus(tmp_path, monkeypatch):
    """`vgamepad` is the fake, whose pads are files in this folder."""
    (tmp_path / "bus").mkdir()
    monkeypatch.setenv("FAKE_VIGEM_BUS", str(tmp_path / "bus"))
    monkeypatch.syspath_prepend(FAKES)
    yield tmp_path / "bus"
    sys.modules.pop("vgamepad", None)
