import json

import numpy as np
import pytest
import torch

from wantofight import Engine
from wantofight.episodes.keys import Key
from wantofight.play.delay import EngineRedraw, GameRedraw, Redraw


def test_a_press_is_dated_by_the_first_frame_that_it_changes(arena):
    rows = np.zeros((70, 2, 8), bool)
    rows[5:9, 0, Key.CROUCH] = rows[20:22, 1, Key.HEAVY_KICK] = rows[24:26, 1, Key.LIGHT_PUNCH] = True
    state = arena.reset(0).state
    shown = arena.render(state, rows)[1:]
    arena.reset(state=state)
    redraw = GameRedraw(rows, arena)
    assert redraw.first_change(shown, 5, 0, Key.CROUCH) == 5
    assert redraw.first_change(shown, 24, 1, Key.LIGHT_PUNCH) is None, "the kick has not ended"


@pytest.mark.parametrize(("rate", "seen"), [(15, None), (30, 10), (60, 10)])
def test_a_press_has_half_a_second_to_show_at_the_game_s_own_rate(rate, seen):
    class Sluggish(Redraw):
        def frames(self, first, rows):
            return (np.full((4, 4, 3), 255 * (index >= 10), np.uint8) for index in range(len(rows)))

    shown = np.zeros((60, 4, 4, 3), np.uint8)
    assert Sluggish(np.zeros((60, 2, 8), bool), rate).first_change(shown, 0, 0, Key.JUMP) == seen


@pytest.mark.parametrize("rollback", [True, False])
def test_an_engine_that_ignores_keys_shows_no_press(make_bundle, make_streamer, rollback):
    streamer = make_streamer()
    rows = np.zeros((40, 2, 8), bool)
    rows[11:20, 0, Key.JUMP] = True

    def first_change(name):
        engine = Engine.load(make_bundle(streamer, name))
        match = engine.start(engine.starts[0])
        shown = np.concatenate([match.step(chunk) for chunk in np.split(rows, 5)])
        return EngineRedraw(rows, engine.start(engine.starts[0]), rollback, 30).first_change(shown, 11, 0, Key.JUMP)

    assert first_change("hearing") in range(11, 20)
    torch.nn.init.zeros_(streamer.transformer.keys.compress.weight)
    assert first_change("deaf") is None


def test_bench_reports_each_mode(command, bundle):
    results = json.loads(command("bench", "--engine", bundle, "--seconds", 2, "--json"))
    assert list(results) == ["rollback", "plain", "real"]
    for figures in results.values():
        assert {"frames_per_second", "longest_gap_ms", "presses", "presses_seen"} <= set(figures)
