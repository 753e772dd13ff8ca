"""Stepping by the frame-advance hotkey, with Debian's RetroArch under Xvfb and keys for pads."""

from itertools import count

import numpy as np
import pytest

from wantofight import WanToFightError
from wantofight.collectors.desktop import stepping
from wantofight.collectors.desktop.key_pads import KeyPads
from wantofight.collectors.game_file import load_native, load_on_backend
from wantofight.episodes.keys import Key


@pytest.fixture
def params(display, boxing_file, smoke_params):
    # The clock's seconds, so that the pin changes RAM.
    path = boxing_file(backend="retroarch", pads="xtest", pins=[{"address": 17, "value": 0x30}])
    return smoke_params(f"game.name={path}")


def test_frames_equal_those_in_process_though_presses_are_lost(params, random_keys, monkeypatch):
    hold, presses, lost = KeyPads.hold, count(), []

    def losing(pads, held, hotkeys=()):
        if hotkeys and next(presses) in (1, 20, 70):
            lost.append(hotkeys)
            hotkeys = ()
        hold(pads, held, hotkeys)

    monkeypatch.setattr(KeyPads, "hold", losing)
    with load_on_backend(params.game) as window, load_native(params.game) as direct:
        direct.reset(state=window.reset(1).state)
        for row in random_keys(12).repeat(3, axis=0):
            assert np.array_equal(window.step(row), direct.step(row)) and window.telemetry == direct.telemetry
    assert len(lost) == 3


def test_trying_again_does_not_hide_a_dead_pad(params, monkeypatch):
    hold, rows = KeyPads.hold, np.zeros((2, 4, 2, 8), bool)
    monkeypatch.setattr(KeyPads, "hold", lambda pads, held, hotkeys=(): hold(pads, [held[0], ()], hotkeys))
    rows[0, :, 0, Key.RIGHT] = rows[1, :, 1, Key.LEFT] = True
    with load_on_backend(params.game) as window:
        state = window.reset(0).state
        window.render(state, rows[0])
        monkeypatch.setattr(stepping, "_SLOWNESS", (1, 2, 2, 2))
        with pytest.raises(WanToFightError, match="Frame lock is lost"):
            window.render(state, rows[1])
