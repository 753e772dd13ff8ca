from types import SimpleNamespace

import numpy as np
import pytest

from wantofight import WanToFightError
from wantofight.collectors.video.pairing import Timing, pair
from wantofight.episodes.keys import ROW, Key

NEO_GEO, NTSC, NES = 59.1856, 60000 / 1001, 60.0988


def video(frames, rate):
    return SimpleNamespace(path="v.mp4", times=np.arange(frames) / rate, rate=rate, check_even=lambda last: None)


@pytest.mark.parametrize("offset", [0, 45, -45])
@pytest.mark.parametrize("rate", [NTSC / 2, 30, NEO_GEO, NTSC, 60, NES, 120])
def test_after_ten_minutes_each_row_still_has_the_frame_of_its_time(random_keys, rate, offset):
    keys = random_keys(18_000)
    paired = pair(video(round(660 * rate), rate), keys, None, Timing(offset))
    exact = offset + np.arange(paired.left_out, 18_001) / 30 * rate
    assert np.array_equal(paired.keys, keys[paired.left_out :])
    assert np.abs(paired.frames - exact).max() <= 0.5 + 1e-6
    assert paired.frames[0] - max(offset, 0) < rate / 30


@pytest.mark.parametrize("rows_a_second", [NEO_GEO / 2, NTSC / 2, 30.5])
def test_a_time_column_decides_and_keeps_every_row(random_keys, rows_a_second):
    times = np.arange(3600) / rows_a_second + np.random.default_rng(0).uniform(0, 0.005, 3600)
    paired = pair(video(8000, 60), random_keys(3600), times - times[0], Timing(9))
    assert np.array_equal(paired.keys, random_keys(3600))
    assert np.array_equal(paired.frames[:-1], 9 + np.round((times - times[0]) * 60))


def test_times_that_may_be_the_video_s_or_the_logger_s_need_an_offset(random_keys):
    times = 2 + np.arange(60) / 30
    with pytest.raises(WanToFightError, match=r"starts at 2 s.* --offset 120\."):
        pair(video(300, 60), random_keys(60), times, Timing())
    assert pair(video(300, 60), random_keys(60), times, Timing(120)).frames[0] == 120
    assert pair(video(300, 60), random_keys(60), times + 1.8e9, Timing()).frames[0] == 0


def test_a_log_of_changes_holds_each_row_until_the_next(random_keys):
    rows = np.array([0, 4, 5, 50, 51, 90])
    paired = pair(video(300, 60), random_keys(6), np.round(rows / 30, 3), Timing())
    assert np.array_equal(paired.keys, random_keys(6).repeat(np.diff(rows, append=91), axis=0))
    assert np.array_equal(paired.frames, 2 * np.arange(92))


@pytest.mark.parametrize(
    ("times", "timing"),
    [(np.arange(2000) / NTSC, Timing()), (None, Timing(frames_per_row=1)), (None, Timing(rows_per_second=NTSC))],
)
def test_a_row_for_each_frame_at_60_becomes_one_for_every_two(random_keys, times, timing):
    paired = pair(video(2001, NTSC), random_keys(1000).repeat(2, axis=0), times, timing)
    assert np.array_equal(paired.keys, random_keys(1000))
    assert np.array_equal(paired.frames, 2 * np.arange(1001))


def test_a_tap_between_two_rows_is_kept_and_a_longer_press_is_not_moved():
    keys = np.zeros((8, *ROW), dtype=bool)
    keys[1, 0, Key.LIGHT_PUNCH] = keys[3:5, 1, Key.JUMP] = True
    paired = pair(video(9, 60), keys, None, Timing(frames_per_row=1))
    assert np.argwhere(paired.keys).tolist() == [[0, 0, Key.LIGHT_PUNCH], [2, 1, Key.JUMP]]


@pytest.mark.parametrize(
    ("rate", "rows", "frames", "count"),
    [
        (60, 40, 41, 1),
        (60, 3600, 3640, 1),
        (NTSC, 3600, 7201, 2),
        (NTSC, 3600, 7200, 2),
        (NTSC / 2, 3600, 3601, 1),
        (NEO_GEO, 3600, 7210, 2),
        (NES, 3600, 7204, 2),
    ],
)
def test_lengths_that_fit_only_if_rows_count_frames_are_refused(random_keys, rate, rows, frames, count):
    with pytest.raises(WanToFightError, match=f"rows count frames.* --frames-per-row {count}"):
        pair(video(frames, rate), random_keys(rows), None, Timing())
    steps = np.diff(pair(video(frames, rate), random_keys(rows), None, Timing(frames_per_row=count)).frames)
    assert set(steps) == {round(rate / 30)}


@pytest.mark.parametrize(("rate", "frames"), [(NTSC, 7193), (NTSC, 7194), (NTSC, 7210), (NEO_GEO, 7103), (60, 7201)])
def test_lengths_that_fit_by_time_are_taken(random_keys, rate, frames):
    assert pair(video(frames, rate), random_keys(3600), None, Timing()).left_out <= 1


def test_the_user_can_insist_on_time_but_not_against_a_time_column(random_keys):
    assert pair(video(7201, NTSC), random_keys(3600), None, Timing(rows_per_second=30)).frames[-1] == 7193
    with pytest.raises(WanToFightError, match="Only one of a time column"):
        pair(video(99, 30), random_keys(9), np.arange(9) / 30, Timing(frames_per_row=1))
