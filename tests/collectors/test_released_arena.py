"""Arena's first three stages against the release 9b1ff52, whose code made these hashes and saved these states."""

from hashlib import sha256
from pathlib import Path
from random import Random

import numpy as np
import pytest

from wantofight import open_game


@pytest.mark.parametrize(
    ("stage", "whole", "resumed"),
    [
        ("still", "44ab23da812cf06e", "4800640148870e85"),
        ("scrolling", "919f9317714b74da", "dd050dbbaa5c8c73"),
        ("tournament", "7c40b73fcab45bb6", "e184bc0109aee4d4"),
    ],
)
def test_a_released_stage_draws_the_same_frames_and_opens_its_saved_state(stage, whole, resumed):
    game, chance = open_game("arena", (128, 96), stage), Random(0).random
    keys = np.array([chance() < 0.25 for _ in range(200 * 16)]).reshape(200, 2, 8).repeat(4, axis=0)
    frames, portraits = game.render(game.reset(3).state, keys), np.stack(list(game.portraits.values()))
    assert sha256(frames.tobytes() + portraits.tobytes()).hexdigest()[:16] == whole

    state = (Path(__file__).with_name("released_arena") / f"{stage}.json").read_bytes().strip()
    assert game.reset(state=state).state == state
    assert sha256(game.render(state, keys[700:]).tobytes()).hexdigest()[:16] == resumed
