"""The recorder's timing, on a simulated Windows: a coarse `monotonic`, and a grab that waits for the monitor."""

import math
from itertools import islice
from threading import Event
from types import SimpleNamespace

import numpy as np
import pytest

from wantofight.collectors.desktop import recorder
from wantofight.episodes.keys import FPS

TICK = 1 / 64


@pytest.fixture
def simulate(monkeypatch):
    def run(hertz, shots, stalls=None, rate=FPS):
        """Gives the times of the pictures, and those that were marked late. `stalls` are seconds, by shot."""
        random, clock, taken = np.random.default_rng(0), SimpleNamespace(now=0.003), []

        def sleep(seconds):
            clock.now += seconds + random.uniform(0, 0.001)

        def grab(keys_held):
            clock.now = math.ceil((clock.now + (stalls or {}).get(len(taken), 0)) * hertz) / hertz
            taken.append(clock.now)
            clock.now += random.uniform(0.002, 0.008)

        clock.sleep, clock.perf_counter, clock.monotonic = sleep, lambda: clock.now, lambda: clock.now // TICK * TICK
        monkeypatch.setattr(recorder, "time", clock)
        monkeypatch.setattr(recorder, "Camera", lambda _: SimpleNamespace(grab=grab, close=lambda: None))
        window = SimpleNamespace(has_focus=lambda: True, held=lambda codes: [False] * 16)
        lateness = [late for _, _, late in islice(recorder.watch(window, range(16), Event(), rate), shots)]
        return np.array(taken), np.flatnonzero(lateness).tolist()

    return run


@pytest.mark.parametrize("hertz", [50, 59.94, 60, 144])
def test_waiting_for_the_monitor_makes_no_gap_and_no_drift(simulate, hertz):
    times, late = simulate(hertz, 1800)
    assert late == []
    assert np.ptp(times - np.arange(len(times)) / FPS) < 1 / hertz + 0.002


def test_a_slower_game_is_recorded_at_its_own_rate(simulate):
    times, late = simulate(60, 150, rate=15)
    assert late == [] and np.diff(times).mean() == pytest.approx(1 / 15, rel=0.01)


def test_a_grab_that_stalls_is_a_gap_before_its_own_picture_alone(simulate):
    assert simulate(60, 300, {100: 0.05, 200: 1})[1] == [100, 200]
