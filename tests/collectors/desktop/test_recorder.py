"""The background recorder on a real X server, with a clock that the test turns. Keys sent here are labelled `bot`."""

import signal
from contextlib import closing
from threading import Event
from types import SimpleNamespace

import numpy as np
import pytest
from Xlib import X
from Xlib.ext import xtest

from wantofight import WanToFightError
from wantofight.collectors.desktop import recorder
from wantofight.collectors.desktop.finding import window_titled
from wantofight.collectors.desktop.keyboard import PRESETS
from wantofight.collectors.video.footage import Footage
from wantofight.episodes.dataset import batch_episodes, finished_batches
from wantofight.episodes.keys import Key
from wantofight.training.frame_clips import ClipIndex

W, KEYPAD_8, UNMAPPED = 25, 80, 33


@pytest.fixture
def scene(display, open_window, tmp_path, smoke_params, monkeypatch):
    """`scene.record(script)` calls the script once before each tick. The picture's blue counts the ticks."""
    scene = SimpleNamespace(window=open_window("My emulator 1.0", 30, 20), now=0.0, tick=-1, saved=[], paint=True)
    scene.focus = lambda window: window.set_input_focus(X.RevertToParent, X.CurrentTime)
    scene.key = lambda code, down=True: xtest.fake_input(display, X.KeyPress if down else X.KeyRelease, code)
    scene.focus(scene.window)
    display.sync()

    def prepare(script, ticks):
        stop, watch = Event(), recorder.watch

        def scripted(*arguments):
            for shot in watch(*arguments):
                yield shot
                scene.tick += 1
                script(scene.tick)
                if scene.paint:
                    scene.window.change_attributes(background_pixel=scene.tick + 1)
                    scene.window.clear_area()
                display.sync()
                if scene.tick == ticks:
                    stop.set()

        def sleep(seconds):
            scene.now += seconds + 1e-9

        monkeypatch.setattr(recorder, "watch", scripted)
        monkeypatch.setattr(recorder, "time", SimpleNamespace(perf_counter=lambda: scene.now, sleep=sleep))
        monkeypatch.setattr(recorder, "_WAITING_SHOTS", 1000)
        return stop

    def record(script, ticks):
        stop = prepare(script, ticks)
        with closing(window_titled("my EMULATOR")) as window:
            footage = Footage.of(smoke_params().game, ["moss", "reed"], "bot")
            recorder.record_window(tmp_path, footage, window, PRESETS["keypad"], stop, scene.saved.append)
        return scene.saved

    scene.prepare, scene.record = prepare, record
    return scene


def test_only_mapped_keys_are_logged_each_on_the_row_before_its_picture(scene):
    def script(tick):
        for code, first, last in ((W, 3, 5), (KEYPAD_8, 4, 6), (UNMAPPED, 0, 9)):
            scene.key(code, first <= tick < last)

    (episode,) = scene.record(script, 10)
    assert episode.frames()[:, 0, 0, 2].tolist() == list(range(11))
    assert np.argwhere(episode.keys()).tolist() == [
        [3, 0, 0],
        [4, 0, 0],
        [4, 1, Key.LIGHT_KICK],
        [5, 1, Key.LIGHT_KICK],
    ]
    assert (episode.header.size, episode.header.gaps) == ((64, 48), ())


def test_nothing_is_logged_while_another_window_has_the_focus(scene, open_window):
    other = open_window("Mail", 300, 300)

    def script(tick):
        scene.focus(other if 5 <= tick < 10 else scene.window)
        scene.key(KEYPAD_8, 5 <= tick < 10)
        scene.key(W)

    episodes = scene.record(script, 15)
    assert [episode.frames()[:, 0, 0, 2].tolist() for episode in episodes] == [[*range(6)], [*range(11, 16)]]
    assert not any(episode.keys()[:, 1].any() for episode in episodes)


def test_a_late_frame_is_a_gap_that_no_clip_spans(scene):
    def script(tick):
        scene.key(W)
        scene.now += 0.1 * (tick == 11)

    (episode,) = scene.record(script, 24)
    assert episode.header.gaps == (12,)
    index, random = ClipIndex([(0, episode.header.frames, episode.header.gaps)], 9, 1, ""), np.random.default_rng(0)
    assert {index.draw(random)[1] for _ in range(200)} == {*range(4), *range(12, 17)}


@pytest.mark.parametrize("cause", ["moved", "covered", "frozen", "closed"])
def test_a_disturbed_window_stops_the_recorder_and_what_it_had_is_saved(scene, open_window, cause):
    def script(tick):
        scene.key(W)
        if tick == 10:
            {
                "moved": lambda: scene.window.configure(x=31),
                "covered": lambda: open_window("Note", 150, 110),
                "frozen": lambda: setattr(scene, "paint", False),
                "closed": scene.window.unmap,
            }[cause]()

    with pytest.raises(WanToFightError, match=cause):
        scene.record(script, 200)
    assert scene.saved[0].frames()[:11, 0, 0, 2].tolist() == list(range(11))


def test_the_command_needs_one_window_and_stops_on_ctrl_c(scene, open_window, spawn, cli, tmp_path):
    options = "--players", "moss", "reed", "--workspace", tmp_path
    open_window("My emulator's manual", 300, 300)
    assert "No window has 'mame'" in cli("record", "--window", "mame", *options, fails=True)
    assert "2 windows have 'emulator'" in cli("record", "--window", "emulator", *options, fails=True)
    assert "needs 2 characters" in cli("record", "--window", "emulator", *options[3:], fails=True)
    assert 'is "My emulator\'s manual". If that is' in cli("record", "--window", "manual", *options, fails=True)
    process = spawn("record", "--window", "My emulator 1.0", *options)
    assert process.stdout.readline().startswith("Recording while 'My emulator 1.0'")
    process.send_signal(signal.SIGINT)
    assert (process.communicate()[1], process.returncode) == ("", 0)
    assert not list(tmp_path.rglob("*.parquet"))


CORELESS = """
backend: window
size: [32, 24]
characters: [ryu, ken, guile]
keyboard:
  p1: {jump: space, light_punch: Z}
  p2: {heavy_kick: keypad_0}
"""


def test_a_game_with_no_core_is_recorded_with_its_own_characters_and_keys(scene, cli, tmp_path, monkeypatch):
    (game := tmp_path / ".brawl.yaml").write_text(CORELESS)
    space, keypad_0, options = 65, 90, ("--game", game, "--workspace", tmp_path)

    def script(tick):
        for code, down in ((space, tick == 2), (keypad_0, tick == 4), (W, True)):
            scene.key(code, down)

    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr("wantofight.flows.live.Event", lambda: scene.prepare(script, 8))
    said = cli("record", "--window", "My emulator 1.0", "--players", "guile", "ken", *options)
    (episode,) = batch_episodes(*finished_batches(tmp_path))
    assert episode.header.id in said
    assert np.argwhere(episode.keys()).tolist() == [[2, 0, Key.JUMP], [4, 1, Key.HEAVY_KICK]]
    assert (episode.header.identities, episode.header.size) == (("guile", "ken"), (32, 24))
    assert episode.frames()[:, 0, 0, 2].tolist() == list(range(9))
    assert "guile" in cli("data", "stats", "--workspace", tmp_path)
    assert "ryu, ken, guile" in cli("record", "--window", "x", "--players", "moss", "ken", *options, fails=True)
    for command in (["verify"], ["record"], ["stage", "code"]):
        assert "has no core" in cli(*command, "--workspace", tmp_path, fails=True)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("space", "f13", "has no key f13"), ("keypad_0", "z", "z is given twice"), ("guile", "ken", "a name of its own")],
)
def test_a_bad_file_for_a_game_with_no_core_names_its_fault(cli, tmp_path, old, new, cause):
    (game := tmp_path / "brawl.yaml").write_text(CORELESS.replace(old, new))
    assert cause in cli("record", "--window", "x", "--game", game, "--workspace", tmp_path / "new", fails=True)
    assert not (tmp_path / "new").exists()
