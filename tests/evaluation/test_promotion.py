import numpy as np
import pytest

from wantofight.evaluation.promotion import decide
from wantofight.evaluation.samples import Series

RANDOM = np.random.default_rng(0)
NAMES, PSNR = np.arange(100).astype(str), RANDOM.normal(20, 3, 100)


def scores(gain=0.0, swapped=0, lost=0):
    values = {"psnr": PSNR + gain, "swap_test": np.arange(100) >= swapped, "both_found": np.arange(100) >= lost}
    return {name: Series(NAMES, own.astype(float)) for name, own in values.items()}


@pytest.mark.parametrize(
    ("candidate", "speed", "promoted", "reason"),
    [
        # Far below the spread between sequences, so only a paired interval can see it.
        (scores(0.1 + RANDOM.normal(0, 0.1, 100), swapped=1, lost=4), 0.8, True, "swap_test, both_found, speed held"),
        (scores(0.1 + np.tile([1, -1], 50)), 1, False, "no clear gain"),
        (scores(), 1, False, "no clear gain"),
        (scores(-1), 1, False, "no clear gain"),
        (scores(3, swapped=3), 1, False, "swap_test got worse by 0.030"),
        (scores(3, lost=6), 1, False, "both_found got worse by 0.060"),
        (scores(3), 0.7, False, "70% of the champion's speed"),
    ],
)
def test_promotion_takes_a_clear_gain_and_every_guard(smoke_params, candidate, speed, promoted, reason):
    decision = decide(candidate, scores(), speed, smoke_params().promotion)
    assert decision.promoted == promoted
    assert reason in decision.reason


def test_a_gain_that_the_game_cannot_give_is_no_promotion(smoke_params):
    decision = decide(scores(3), scores(), 1, smoke_params("promotion.gain=position_error").promotion)
    assert not decision.promoted
    assert "cannot be scored on position_error" in decision.reason
