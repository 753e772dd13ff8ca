from contextlib import closing
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest

from wantofight.play.rollback import NeuralScreen


@pytest.fixture
def held_keys(random_keys):
    def make(rows, seed=0):
        return random_keys(rows, seed=seed).repeat(np.random.default_rng(seed).integers(1, 12, rows), axis=0)[:rows]

    return make


def play(engine, chunks, keys):
    match = engine.start(engine.starts[1])
    with closing(NeuralScreen(match, chunks, 0)) as screen:
        return match, [screen.advance(row) for row in keys]


@pytest.mark.parametrize("seed", range(5))
def test_rollback_and_plain_chunks_end_in_the_same_state(engine, held_keys, seed):
    keys, after = held_keys(40, seed), held_keys(8, 99)
    straight = engine.start(engine.starts[1])
    for chunk in np.split(keys, 5):
        straight.step(chunk)
    expected = straight.step(after)
    for chunks in ("rollback", "plain"):
        assert np.array_equal(play(engine, chunks, keys)[0].step(after), expected)


def test_rollback_shows_each_row_at_once_as_if_its_keys_stayed_held(engine, held_keys):
    keys, match = held_keys(24), engine.start(engine.starts[1])
    for row, (frame,) in enumerate(play(engine, "rollback", keys)[1]):
        if row % 8 == 0:
            before = match.snapshot()
        match.restore(before)
        guess = np.pad(keys[row - row % 8 : row + 1], ((0, 7 - row % 8), (0, 0), (0, 0)), mode="edge")
        assert np.array_equal(frame, match.step(guess)[row % 8])


def test_plain_chunks_show_the_true_frames_in_order_at_most_two_chunks_late(engine, held_keys):
    keys, match = held_keys(48), engine.start(engine.starts[1])
    shown = [frame for frames in play(engine, "plain", keys)[1] for frame in frames]
    assert 48 - 16 <= len(shown) <= 48 - 8
    assert np.array_equal(shown, np.concatenate([match.step(chunk) for chunk in np.split(keys, 6)])[: len(shown)])


@pytest.mark.parametrize(("seconds", "mode", "rate"), [(0.01, "rollback", 30), (0.2, "plain", 30), (0.8, "plain", 10)])
def test_mode_and_pace_follow_the_cost_of_a_chunk(engine, held_keys, monkeypatch, seconds, mode, rate):
    monkeypatch.setattr("wantofight.play.rollback.time", SimpleNamespace(perf_counter=count(0, seconds).__next__))
    keys, match = held_keys(96), engine.start(engine.starts[1])
    with closing(NeuralScreen(match, "auto", 0.01)) as screen:
        assert screen.mode == "rollback"
        for row in keys:
            screen.advance(row)
    assert (screen.mode, 1 / screen.pace) == (mode, pytest.approx(rate))
    assert np.array_equal(match.step(keys[:8]), play(engine, "plain", keys)[0].step(keys[:8]))
