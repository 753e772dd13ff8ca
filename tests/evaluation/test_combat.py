"""Each measure on the game's own telemetry, and on that telemetry with a fault planted in it."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest

from wantofight.evaluation.protocols.combat import between_rounds, blows, health_drops, knockout, rounds
from wantofight.evaluation.protocols.control import response
from wantofight.evaluation.protocols.reading import glitches
from wantofight.evaluation.suites.tracks import Track

LEAST_LOSS = 2 / 24


def late(frames):
    def delay(track):
        return Track(*(array[(np.arange(len(array)) - frames).clip(0)] for array in vars(track).values()))

    return delay


@pytest.fixture
def means(segments):
    def of(kind, measure, fault):
        values = defaultdict(list)
        for segment in segments(kind):
            for index, cue in enumerate(segment.cues):
                real = segment.telemetry[index]
                found = measure(fault(real), cue) if measure is response else measure(fault(real), real, LEAST_LOSS)
                for name, _, value in found:
                    values[name.partition("/")[2]].append(value)
        return {name: np.mean(found) for name, found in values.items()}

    return of


def test_the_real_game_is_right_on_every_measure(means):
    assert means("contact", blows, late(0)) == {"hits_land": 1, "stuns": 1, "false_drops": 0, "knockback": 1}
    assert means("knockout", knockout, late(0)) == {"knockouts": 1, "new_rounds": 1}


def test_a_hit_may_be_two_frames_late_and_not_three(means):
    assert means("contact", blows, late(2))["hits_land"] == 1
    assert means("contact", blows, late(3))["hits_land"] == 0


def test_a_frozen_picture_lands_nothing(means):
    assert means("contact", blows, late(999)) == {"hits_land": 0, "stuns": 0, "knockback": 0}
    assert means("knockout", knockout, late(999)) == {"knockouts": 0, "new_rounds": 0}
    assert means("basic", response, late(999)) == {"action": 0}


def test_health_that_drains_by_itself_is_false(means):
    def draining(track):
        return replace(track, health=track.health - 0.1 * (np.arange(33) >= 9)[:, None])

    assert means("apart", blows, draining) == {"false_drops": 1}


def test_a_knockback_toward_the_attacker_fails(means):
    assert means("contact", blows, lambda track: replace(track, boxes=-track.boxes))["knockback"] == 0


def test_a_ko_with_no_next_round_is_told_apart(means):
    def stays_down(track):
        return replace(track, health=np.minimum.accumulate(track.health))

    assert means("knockout", knockout, stays_down) == {"knockouts": 1, "new_rounds": 0}


def test_a_slow_response_is_measured_in_frames(means):
    real, slow = means("basic", response, late(0)), means("basic", response, late(4))
    assert real["action"] == slow["action"] == 1
    assert slow["response_frames"] - real["response_frames"] == pytest.approx(4)


def test_noise_and_flicker_are_no_drop_and_a_slow_leak_is():
    random = np.random.default_rng(0)
    health = np.where(np.arange(60) < 20, 1, 1 - LEAST_LOSS) + random.normal(0, LEAST_LOSS / 12, 60)
    health[40:42] -= 0.3
    assert health_drops(health, LEAST_LOSS) == [20]
    assert health_drops(np.linspace(1, 1 - 2 * LEAST_LOSS, 60), LEAST_LOSS)


def test_a_fighter_that_vanishes_and_returns_or_leaps_is_a_glitch(segments):
    track, frames = segments("apart")[0].telemetry[0], np.arange(33)[:, None]
    assert glitches(track) == glitches(replace(track, whole=(frames != 9) | [False, True])) == 0
    assert glitches(replace(track, whole=(frames // 4 != 3) | [False, True])) == 1
    assert glitches(replace(track, boxes=track.boxes + 0.4 * ((frames > 9) & [True, False])[..., None])) == 1


def test_the_return_to_the_marks_is_no_glitch_and_hides_no_other(segments):
    tracks = [segment.telemetry[index] for segment in segments("assault") for index in range(len(segment.cues))]
    assert sum(map(glitches, tracks)) > 0
    for track in tracks:
        mid_round, frames = ~between_rounds(track.health, LEAST_LOSS), np.arange(len(track.whole))[:, None]
        assert glitches(track, mid_round) == 0
        assert glitches(replace(track, whole=(frames // 4 != 3) | [False, True]), mid_round) == 1


@pytest.mark.parametrize(
    ("second", "risen"),
    [
        ([1] * 9 + [0.5] * 9, [False]),
        ([0.5] * 9 + [0.75] * 2 + [0.5] * 9, [False]),
        ([0.5] * 9 + [0.75] * 9, [True]),
        ([0.5] * 9 + [1] * 9, [True]),
        ([0.5] * 9 + [0] * 9 + [1] * 9 + [0.5] * 9, [False, False]),
        ([0] * 9 + [0.5] * 4 + [1] * 9, [False, False]),
        ([0] * 9 + [0.5] * 12 + [1] * 9, [True]),
        ([0] * 9 + [1] * 9 + [0.5] * 9 + [0.75] * 9, [False, True]),
    ],
)
def test_only_a_refill_after_a_ko_is_no_rise_in_health(second, risen):
    assert rounds(np.array([[1] * len(second), second], np.float32).T, 1 / 12) == risen


def test_the_refill_after_a_time_out_is_a_new_round():
    health = np.array([[0.75, 0.5]] * 9 + [[1, 1]] * 9, np.float32)
    timed_out, running = (np.array([seconds] * 9 + [60] * 9, np.float32) for seconds in (0, 30))
    assert [rounds(health, 1 / 12, clock) for clock in (timed_out, running)] == [[False, False], [True]]
    assert [between_rounds(health, 1 / 12, clock)[9] for clock in (timed_out, running)] == [True, False]
