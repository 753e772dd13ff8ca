import numpy as np
import pytest

from wantofight import WanToFightError
from wantofight.episodes.keys import COLUMNS, Key, as_keys, cancel_opposites, chord, clip_chunks


def test_the_key_order_is_the_documented_one():
    names = ["jump", "left", "crouch", "right", "light_punch", "light_kick", "heavy_punch", "heavy_kick"]
    assert list(COLUMNS) == [f"p{player}_{name}" for player in (1, 2) for name in names]


def test_opposite_directions_cancel_and_the_rest_stay():
    held = chord(Key.LEFT, Key.RIGHT, Key.JUMP, Key.HEAVY_KICK)
    assert (cancel_opposites(held) == chord(Key.JUMP, Key.HEAVY_KICK)).all()
    assert not cancel_opposites(chord(Key.JUMP, Key.CROUCH)).any()
    assert held[Key.LEFT]


@pytest.mark.parametrize("convert", [np.ndarray.tolist, lambda keys: keys.astype(int), lambda keys: keys * 1.0])
def test_zeros_and_ones_count_as_keys(convert, random_keys):
    assert (as_keys(convert(random_keys(8)), (8, 2, 8)) == random_keys(8)).all()


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        (np.zeros((8, 2)), r"got shape \[8, 2\]"),
        (np.full((2, 8), 2), "other than 0 and 1"),
        (np.full((2, 8), np.nan), "other than 0 and 1"),
        (np.full((2, 8), "1"), "other than 0 and 1"),
        ([[0] * 8, [0] * 7], "unequal length"),
        (None, r"got shape \[\]"),
    ],
)
def test_a_wrong_key_array_is_refused(keys, cause):
    with pytest.raises(WanToFightError, match=cause):
        as_keys(keys, (2, 8))


def test_a_clip_is_one_frame_and_whole_chunks():
    assert [clip_chunks(frames) for frames in (9, 33, 161)] == [1, 4, 20]
    for frames in (-7, 0, 1, 8, 13, 32):
        with pytest.raises(WanToFightError, match=r"1 \+ 8n"):
            clip_chunks(frames)
