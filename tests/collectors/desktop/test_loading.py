"""Stepping by hotkey, against a RetroArch that misses no press, so that no lost one can cancel a frame too many."""

from types import SimpleNamespace

import numpy as np
import pytest

from wantofight.collectors.desktop import stepping
from wantofight.collectors.game_file import load_native, load_on_backend
from wantofight.collectors.libretro.core import Core


@pytest.mark.parametrize("frames_after_a_load", [0, 1])
def test_frames_are_right_whether_or_not_a_load_runs_one(
    tmp_path, boxing_file, smoke_params, random_keys, monkeypatch, frames_after_a_load
):
    def retroarch(console, size):
        core = Core(console.library, console.rom, console.system, {})

        def hold(pads, hotkeys=()):
            if "frame_advance" in hotkeys:
                core.run(pads)
            if "load_state" in hotkeys:
                core.load((tmp_path / "state").read_bytes())
                for _ in range(frames_after_a_load):
                    core.run(pads)

        log = SimpleNamespace(has_logged=lambda text: True)
        return SimpleNamespace(hold=hold, grab=core.frame, close=core.close, process=log, state_file=tmp_path / "state")

    for name, value in {"RetroArch": retroarch, "_PRESS_SECONDS": 0, "_SHOW_SECONDS": 0}.items():
        monkeypatch.setattr(stepping, name, value)
    config, keys = smoke_params(f"game.name={boxing_file(backend='retroarch')}").game, random_keys(40)
    with load_on_backend(config) as window, load_native(config) as direct:
        for state in [direct.reset(seed).state for seed in range(2)]:
            assert np.array_equal(window.render(state, keys), direct.render(state, keys))
