import numpy as np
import pytest

from wantofight.evaluation.finder import Finder
from wantofight.evaluation.scoring import fit_finder


@pytest.fixture(scope="module")
def finder(suite):
    return fit_finder(suite)


@pytest.fixture(scope="module")
def stage(suite):
    return np.median(next(iter(suite)).truth[:, -1], axis=0)


@pytest.fixture(scope="module")
def starts(arena):
    return [arena.reset(seed) for seed in range(40)]


def share_found(finder, starts, change):
    found = [
        finder.locate(change(start.frame).astype(np.uint8), player.name) is not None
        for start in starts
        for player in start.players
    ]
    return np.mean(found)


def test_a_fighter_is_found_where_telemetry_has_it(finder, starts):
    for start in starts:
        for player in start.players:
            left, top, right, bottom = player.box
            assert finder.locate(start.frame, player.name) == pytest.approx(
                ((left + right) / 2, (top + bottom) / 2), abs=3
            )


def test_an_identity_that_is_not_on_screen_is_not_found(finder, starts):
    for start in starts:
        absent = {player.name for other in starts for player in other.players} - {own.name for own in start.players}
        assert [name for name in absent if finder.locate(start.frame, name)] == []


def test_a_faded_smeared_doubled_or_erased_fighter_is_not_found(finder, starts, stage):
    def shifted(frame, by):
        return np.roll(frame - stage, by, axis=1)

    changes = {
        "erased": lambda frame: stage,
        "faded": lambda frame: stage + 0.4 * (frame - stage),
        "smeared": lambda frame: (stage + np.mean([shifted(frame, by) for by in range(-8, 9)], axis=0)).clip(0, 255),
        "doubled": lambda frame: np.where(shifted(frame, 32).any(axis=2, keepdims=True), np.roll(frame, 32, 1), frame),
    }
    # Further apart, one fighter's double would hide the other.
    close = [start for start in starts if abs(start.players[0].box[0] - start.players[1].box[0]) < 22]
    shares = {name: share_found(finder, close, change) for name, change in changes.items()}
    assert len(close) > 10 and max(shares.values()) < 0.05, shares


def test_a_fighter_with_no_colour_of_its_own_is_never_found():
    frame = np.zeros((16, 16, 3), np.uint8)
    assert Finder([(frame, ["ghost"], [(2, 2, 6, 6)])]).locate(frame, "ghost") is None
