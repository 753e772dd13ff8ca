import numpy as np
import pytest

from wantofight.play.latch import KeyLatch


def test_a_tap_between_two_frames_is_held_for_one():
    latch = KeyLatch()
    latch.push(1, 4, True, 7)
    latch.push(1, 4, False, 8)
    rows = [latch.take() for _ in range(3)]
    assert [(np.argwhere(row).tolist(), events) for row, events in rows] == [([[1, 4]], [7]), ([], [8]), ([], [])]


@pytest.mark.parametrize("seed", range(20))
def test_every_press_gets_a_row_and_keys_end_as_they_are_held(seed):
    random, latch = np.random.default_rng(seed), KeyLatch()
    held, presses, rows = np.zeros((2, 8), bool), np.zeros((2, 8), int), []
    for number in range(400):
        player, key, down = random.integers(2), random.integers(8), random.random() < 0.5
        presses[player, key] += down and not held[player, key]
        held[player, key] = down
        latch.push(player, key, down, number)
        if number % 5 == 0:
            rows.append(latch.take()[0])
    rows += [latch.take()[0] for _ in range(6)]
    assert np.array_equal((np.diff(np.array(rows, int), axis=0, prepend=0) == 1).sum(axis=0), presses)
    assert np.array_equal(rows[-1], held)


@pytest.mark.parametrize("events", [1000, 1001])
def test_a_flood_of_one_key_builds_no_backlog(events):
    latch = KeyLatch()
    for number in range(events):
        latch.push(0, 0, number % 2 == 0, number)
    rows = [latch.take() for _ in range(7)]
    assert (rows[-1][0][0, 0], rows[-1][1]) == (events % 2, [])
