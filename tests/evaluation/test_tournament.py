"""The measures of projectiles, blocks and the clock, on the game's own telemetry and with faults planted in it."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
import torch

from wantofight import open_game
from wantofight.evaluation.judges.clock import ClockFaces
from wantofight.evaluation.protocols.combat import blocks, health_lost
from wantofight.evaluation.protocols.projectiles import arrivals, flights
from wantofight.evaluation.protocols.timeouts import shows_timeout
from wantofight.evaluation.suites.staging import protocol_quotas, render_suite
from wantofight.evaluation.suites.suite import Suite


@pytest.fixture(scope="module")
def staged(tmp_path_factory):
    quotas = protocol_quotas(
        {"throw": 18, "feint": 6, "clock": 2, "timeout": 1, "block": 4, "wall_block": 4, "chords": 3}
    )
    render_suite(
        open_game("arena", (64, 48), "tournament"), "validation", quotas, folder := tmp_path_factory.mktemp("t")
    )
    return {shard.kind: next(shard.segments()) for shard in Suite(folder).shards}


def means(segment, fault):
    values = defaultdict(list)
    for index in range(len(segment.seeds)):
        real = segment.telemetry[index]
        for name, _, value in (*flights(fault(real), real, segment.kind, 30), *arrivals(fault(real), real, 2 / 24)):
            values[name.partition("/")[2]].append(value)
    return {name: np.mean(found) for name, found in values.items()}


def test_the_real_game_is_right_whichever_player_a_projectile_is_read_as(staged):
    right = {"appears": 1, "unthrown": 0, "hits_land": 1, "blocked": 1}
    assert means(staged["throw"], lambda track: replace(track, projectiles=track.projectiles[:, ::-1])) == right
    assert means(staged["feint"], lambda track: track) == {"unthrown": 0}


def test_a_projectile_that_is_missing_or_elsewhere_has_not_appeared(staged):
    for shift in (np.nan, 0.2):
        assert (
            means(staged["throw"], lambda real, by=shift: replace(real, projectiles=real.projectiles + by))["appears"]
            == 0
        )


def test_one_projectile_in_each_feint_is_counted_by_the_minute(staged):
    def thrown(track):
        return replace(track, projectiles=np.where(np.arange(65)[:, None, None] // 10 == 2, 0.5, track.projectiles))

    assert means(staged["feint"], thrown) == {"unthrown": 1800 / 64}


def test_health_that_never_moves_lands_nothing_and_health_that_drains_blocks_nothing(staged):
    still, draining = (
        means(
            staged["throw"],
            lambda track, by=rate: replace(track, health=np.ones((65, 2)) - by * np.arange(65)[:, None]),
        )
        for rate in (0, 0.01)
    )
    assert (still["hits_land"], still["blocked"], draining["blocked"]) == (0, 1, 0)


def test_the_clock_is_read_from_another_match_and_a_smudge_is_no_time(staged):
    (learnt, other), times = staged["clock"].truth, staged["clock"].telemetry.clock
    faces = ClockFaces(tuple(range(40, 61)))
    faces.learn(np.concatenate([learnt, staged["throw"].truth[:, 0]]), np.append(times[0], [60] * 18))
    assert times[1, [0, -1]].tolist() == [60, 40]
    assert np.array_equal(faces.read(torch.from_numpy(other)), times[1])
    assert faces.read(torch.from_numpy(other[:1] // 2 + other[-100:-99] // 2)).isnan().all()


@pytest.mark.parametrize("kind", ["block", "wall_block"])
def test_a_block_fails_if_it_costs_health_or_the_attacker_comes_through(staged, kind):
    def held(fault):
        tracks = (staged[kind].telemetry[index] for index in range(4))
        return np.mean([value for real in tracks for *_, value in blocks(fault(real), real, kind, 2 / 24)])

    def hurt(real):
        return replace(real, health=1 - np.diff(1 * (real.actions == "block"), axis=0, prepend=0).clip(0).cumsum(0) / 8)

    assert [held(fault) for fault in (replace, hurt, lambda real: replace(real, boxes=real.boxes[:, ::-1]))] == [
        1,
        0,
        0,
    ]
    nearest = np.abs(staged[kind].telemetry.centres[:, 0, :, 0] - 0.5).max(axis=1)
    assert ((nearest > 0.35) == (kind == "wall_block")).all()


def test_the_health_lost_under_random_chords_is_the_sum_of_the_real_losses(staged):
    tracks = [staged["chords"].telemetry[index] for index in range(3)]
    losses = [track.losses.sum() for track in tracks]
    assert sum(losses) > 0 and [health_lost(track, 2 / 24) for track in tracks] == pytest.approx(losses)


def test_a_time_out_counts_only_with_its_sign_and_within_a_second(staged):
    truth, clock = staged["timeout"].truth[0], staged["timeout"].telemetry.clock[0]
    end = np.argmax(clock == 0)
    unsigned = truth.copy()
    unsigned[end:, 8:] = truth[end - 1, 8:]
    videos = truth, np.roll(truth, 20, axis=0), np.roll(truth, 45, axis=0), unsigned
    assert [shows_timeout(video, truth, clock, 30) for video in videos] == [True, True, False, False]
