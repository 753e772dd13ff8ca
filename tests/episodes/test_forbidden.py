import re

import numpy as np
import pytest

from wantofight import open_game
from wantofight.collectors.game_file import read_spec
from wantofight.episodes.keys import Key, chord
from wantofight.evaluation.suites.staging import render_suite, short_quotas
from wantofight.evaluation.suites.suite import Suite

KOF = read_spec("kof97").forbidden
STICK = {"1": (2, 1), "2": (2,), "3": (2, 3), "4": (1,), "5": (), "6": (3,), "7": (0, 1), "8": (0,), "9": (0, 3)}
BUTTONS = dict(zip("ABCD", map(Key, range(4, 8)), strict=True))


def cleaned(text):
    """Rows in keypad notation, for player 2."""
    rows = [[chord(), chord(*STICK[word[0]], *map(BUTTONS.get, word[1:]))] for word in text.split()]
    names = [[name for name, key in BUTTONS.items() if row[1, key]] for row in KOF.clean(np.array(rows))]
    return " ".join(word[0] + "".join(letters) for word, letters in zip(text.split(), names, strict=True))


@pytest.mark.parametrize(
    ("played", "applied"),
    [
        ("2 3 6A 6A 5A", "2 3 6 6 5"),
        ("2 1 4 5D", "2 1 4 5"),
        ("6 2 3C", "6 2 3"),
        ("2 6" + " 5" * 9 + " 5A 5 5A", "2 6" + " 5" * 9 + " 5 5 5A"),
        ("5AB 5AB 5B 5 5B", "5A 5A 5 5 5B"),
        ("5D 5CD", "5D 5D"),
        ("2A 3A 6A", "2A 3A 6A"),
        ("2 2B 5 6 9 9C 5AC", "2 2B 5 6 9 9 5"),
        ("6 9 9C 5AC", "6 9 9C 5AC"),
    ],
)
def test_the_attack_that_would_complete_a_special_move_is_held_back(played, applied):
    assert cleaned(played) == applied


@pytest.mark.parametrize("seed", range(10))
def test_a_cleaned_trace_has_no_special_move_and_cleaning_it_again_changes_nothing(random_keys, seed):
    keys = random_keys(300, seed=seed).repeat(np.random.default_rng(seed).integers(1, 9, 300), axis=0)
    clean = KOF.clean(keys)
    assert np.array_equal(clean[..., :4], keys[..., :4]) and not (clean & ~keys).any() and clean[..., 4:].any()
    assert np.array_equal(KOF.clean(clean), clean)
    assert not (clean[..., 4] & clean[..., 5]).any() and not (clean[..., 6] & clean[..., 7]).any()
    digits = {chord(*held)[:4].tobytes(): digit for digit, held in STICK.items()}
    stick = "".join(digits[row[0, :4].tobytes()] for row in clean)
    for row in np.flatnonzero((clean[1:, 0, 4:] & ~clean[:-1, 0, 4:]).any(axis=1)) + 1:
        assert not re.search("2.*[46]", stick[max(row - 11, 0) : row + 1])


def test_collection_and_suites_keep_to_the_game_file(tmp_path, boxing_file, record, smoke_params):
    def has_chord(keys):
        return (keys[..., Key.CROUCH] & keys[..., 4:].any(axis=-1)).any()

    chords = [["crouch", key.name] for key in BUTTONS.values()]
    for name, expected in (("boxing", True), (boxing_file(forbidden={"chords": chords}), False)):
        with open_game(name) as game:
            assert has_chord(record(tmp_path / str(expected), rows=300, game=game).keys()) == expected
            quota = short_quotas(smoke_params().suite, 1)["all_keys"]
            render_suite(game, "validation", {"all_keys": quota}, tmp_path / "suite")
        assert has_chord(next(Suite(tmp_path / "suite").shards[0].segments()).keys) == expected
