"""Debian's RetroArch under Xvfb, on Boxing."""

import signal
import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import psutil
import pytest
from Xlib import X

from wantofight import WanToFightError
from wantofight.collectors.desktop import pads
from wantofight.collectors.desktop.key_pads import KeyPads
from wantofight.collectors.game_file import load_native, load_on_backend
from wantofight.collectors.rollouts.collection import bot_jobs, collect, play_all
from wantofight.episodes.dataset import batch_episodes


@pytest.fixture
def params(display, boxing_file, smoke_params):
    path = boxing_file(backend="retroarch", pads="xtest", pins=[{"address": 17, "value": 0x30}])
    return smoke_params(f"game.name={path}", "recordings.episode_frames=12", "recordings.minutes=0.01")


def emulators():
    return [child for child in psutil.Process().children() if child.name() == "retroarch"]


def test_without_uinput_keys_are_used_unless_gamepads_were_asked_for(gamepad_bus, tmp_path, display, monkeypatch):
    monkeypatch.setattr(pads, "UINPUT", tmp_path / "absent")
    assert isinstance(pads.open_pads("auto"), KeyPads)
    with pytest.raises(WanToFightError, match="pads: xtest"):
        pads.open_pads("vgamepad")


@pytest.mark.slow
def test_three_hundred_frames_equal_those_in_process_while_another_core_is_busy(params, random_keys):
    keys = random_keys(400).repeat(np.random.default_rng(0).integers(1, 7, 400), axis=0)[:300]
    with (
        subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy,
        ExitStack() as stack,
    ):
        stack.callback(busy.kill)
        window, direct = (stack.enter_context(load(params.game)) for load in (load_on_backend, load_native))
        direct.reset(state=window.reset(1).state)
        wrong = [
            number
            for number, row in enumerate(keys)
            if (window.step(row) != direct.step(row)).any() or window.telemetry != direct.telemetry
        ]
    assert (len(keys), wrong) == (300, [])
    assert not emulators()


def test_collection_passes_verify_and_its_episodes_replay_in_process(tmp_path, params):
    collect(tmp_path / "data/batches/one", "bots", params.game, lambda: bot_jobs(params.recordings, 0))
    episodes = batch_episodes(tmp_path / "data/batches/one")
    assert len(episodes) == 2
    with load_native(params.game) as game:
        for episode in episodes:
            assert np.array_equal(game.render(episode.start_state, episode.keys()), episode.frames())


@pytest.mark.parametrize("cause", ["moved", "covered", "lost the focus", "frozen", "has ended"])
def test_a_disturbed_window_stops_collection_with_the_cause(tmp_path, params, display, open_window, monkeypatch, cause):
    episodes = play_all(params.game, tmp_path / "one", bot_jobs(params.recordings, 0), 1)
    first, (emulator,) = next(episodes), emulators()
    if cause == "moved":
        display.get_input_focus().focus.configure(x=40)
    elif cause == "covered":
        open_window("note", 100, 100)
    elif cause == "lost the focus":
        open_window("note", 400, 300).set_input_focus(X.RevertToParent, X.CurrentTime)
    else:
        monkeypatch.setattr("wantofight.collectors.desktop.stepping._SLOWNESS", (1, 2))
        emulator.send_signal(signal.SIGSTOP if cause == "frozen" else signal.SIGKILL)
    display.sync()
    with pytest.raises(WanToFightError, match=cause):
        next(episodes)
    assert list((tmp_path / "one").iterdir()) == [first.folder]
    assert not emulators() and not any(display.query_keymap())
