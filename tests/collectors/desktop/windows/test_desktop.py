"""Windows' desktop: a real window, user32 and mss, with stand-ins for RetroArch and the gamepads' driver."""

import ctypes
import subprocess
import sys
from contextlib import closing
from itertools import islice
from pathlib import Path
from threading import Event

import numpy as np
import psutil
import pytest

from wantofight import WanToFightError
from wantofight.collectors.desktop import stepping
from wantofight.collectors.desktop.finding import window_titled
from wantofight.collectors.desktop.keyboard import PRESETS
from wantofight.collectors.desktop.pads import Gamepads
from wantofight.collectors.desktop.recorder import watch
from wantofight.collectors.game_file import load_native
from wantofight.collectors.rollouts.collection import bot_jobs, collect
from wantofight.episodes.dataset import batch_episodes

STAND_IN = Path(__file__).parents[1] / "fakes/retroarch.py"
GREEN_WINDOW = """
import tkinter
window = tkinter.Tk()
window.title("My emulator")
window.geometry("200x150+300+200")
window.configure(background="#00ff00")
window.focus_force()
window.after(500, lambda: print("open", flush=True))
window.mainloop()
"""


@pytest.fixture
def params(tmp_path, monkeypatch, gamepad_bus, boxing_file, smoke_params):
    (tmp_path / "retroarch.bat").write_text(f'@"{sys.executable}" "{STAND_IN}" %*\n')
    monkeypatch.setenv("PATH", str(tmp_path), prepend=";")
    path = boxing_file(backend="retroarch")
    yield smoke_params(f"game.name={path}", "recordings.episode_frames=30", "recordings.minutes=0.03")
    assert not [child for child in psutil.Process().children(recursive=True) if STAND_IN.name in str(child.cmdline())]
    assert not list(gamepad_bus.iterdir())


def test_collection_passes_verify_and_its_episodes_replay_in_process(tmp_path, params):
    collect(tmp_path / "data/batches/one", "bots", params.game, lambda: bot_jobs(params.recordings, 0))
    episodes = batch_episodes(tmp_path / "data/batches/one")
    assert len(episodes) == 2
    with load_native(params.game) as game:
        for episode in episodes:
            assert np.array_equal(game.render(episode.start_state, episode.keys()), episode.frames())


def test_swapped_pads_fail_verify_and_nothing_is_collected(tmp_path, params, monkeypatch):
    hold = Gamepads.hold
    monkeypatch.setattr(Gamepads, "hold", lambda pads, held, hotkeys=(): hold(pads, held[::-1], hotkeys))
    monkeypatch.setattr(stepping, "_SLOWNESS", (1, 2, 2))
    with pytest.raises(WanToFightError, match="Frame lock is lost"):
        collect(tmp_path / "data/batches/one", "bots", params.game, lambda: bot_jobs(params.recordings, 0))
    assert not list(tmp_path.rglob("*.parquet"))


def test_the_recorder_grabs_a_window_s_picture_and_reads_its_keys():
    with subprocess.Popen([sys.executable, "-c", GREEN_WINDOW], stdout=subprocess.PIPE) as emulator:
        try:
            emulator.stdout.readline()
            with closing(window_titled("my emul")) as window:
                window.take_focus()
                ctypes.WinDLL("user32").keybd_event(ord("D"), 0x20, 0, 0)
                shots = list(islice(watch(window, PRESETS["laptop"].codes(), Event()), 10))
        finally:
            ctypes.WinDLL("user32").keybd_event(ord("D"), 0x20, 2, 0)
            emulator.kill()
    row, picture, _ = shots[-1]
    assert np.argwhere(row).tolist() == [[0, 3]]
    assert picture.shape == (150, 200, 3) and (picture == (0, 255, 0)).all()
