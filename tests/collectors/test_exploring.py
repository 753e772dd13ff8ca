"""Collection covers the keys that bots leave out, and `data stats` can tell."""

from itertools import repeat

import numpy as np
import pytest

from wantofight.collectors.bots.controllers import bearing_of, lunging
from wantofight.collectors.bots.exploring import exploring
from wantofight.collectors.bots.moves import EVERY_MOVE, random_match
from wantofight.collectors.rollouts.collection import Job, play
from wantofight.episodes.combinations import Combinations
from wantofight.episodes.keys import Key, cancel_opposites, chord

USUAL = np.ones((2, 8), bool)


@pytest.mark.parametrize("share", [0, 0.15, 1])
def test_about_that_share_of_a_match_is_explored_and_no_row_is_lost(share):
    matches = [np.array(list(exploring(repeat(USUAL), 900, share, np.random.default_rng(seed)))) for seed in range(60)]
    rows = np.concatenate(matches)
    explored = rows[~rows.all(axis=(1, 2))]
    assert rows.shape == (60 * 900, 2, 8) and len(explored) / len(rows) == pytest.approx(share, rel=0.25)
    assert np.array_equal(cancel_opposites(explored), explored)


def test_exploring_gives_all_that_ordinary_play_lacks(tmp_path, arena):
    def combinations(share):
        traces = [random_match(600, EVERY_MOVE, np.random.default_rng(seed)) for seed in range(12)]
        jobs = [Job("", (seed,), 600, "full", "train", trace, 0, share) for seed, trace in enumerate(traces)]
        return Combinations.of([play(arena, job, tmp_path / f"{share}-{job.seed[0]}") for job in jobs])

    ordinary, explored = combinations(0), combinations(0.5)
    rare, missing = ordinary.warnings()
    assert "two attacks at once, mashing, both idle" in rare and "light_punch+heavy_kick" in missing
    assert list(explored.warnings()) == []


def test_a_hold_counts_once_it_has_lasted_a_second(tmp_path, record):
    trace = np.zeros((100, 2, 8), bool)
    trace[:50, :, Key.LEFT] = True
    found = Combinations.of([record(tmp_path / "episode", trace)])
    assert {name: round(100 * share) for name, share in found.shares.items() if share} == {
        "long holds": 20,
        "both hold one direction": 21,
        "both idle": 21,
    }
    assert found.missing == []


@pytest.mark.parametrize("share", [0, 0.5, 1])
@pytest.mark.parametrize("player", range(2))
def test_a_share_of_standing_attacks_get_a_direction_mostly_forward_and_half_at_once(arena, share, player):
    arena.reset(0)
    trace = np.zeros((400, 20, 8), bool)
    trace[:, 12:15, Key.LIGHT_KICK] = True
    rows = np.array(list(lunging(trace.reshape(-1, 8), arena, player, share, np.random.default_rng(0))))
    toward, away, *_ = bearing_of(arena, player)
    rows = rows.reshape(trace.shape)
    walking = rows[..., toward] | rows[..., away]
    assert np.array_equal(rows & ~chord(toward, away), trace) and not walking[:, 15:].any()
    shares = rows[:, 12, toward].mean(), rows[:, 12, away].mean(), (walking[:, 12] & ~walking[:, 11]).mean()
    assert shares == pytest.approx([share * 2 / 3, share / 3, share / 2], abs=0.06)
