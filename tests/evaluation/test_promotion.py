import numpy as np
import pytest

from wantofight.evaluation.promotion import decide, on_one_backend
from wantofight.evaluation.stats.samples import Series
from wantofight.flows.tracking.engines import SHIPPED
from wantofight.models.bundle import Bundle

NAMES, PSNR = np.arange(400).astype(str), np.random.default_rng(0).normal(20, 3, 400)


def scores(psnr=0.0, swap=1.0, found=1.0, hits=0.5):
    shares = {"swap_test": swap, "both_found": found, "combat/hits_land": hits}
    values = {"psnr": PSNR + psnr} | {name: np.arange(400) < round(400 * share) for name, share in shares.items()}
    return {name: Series(NAMES, column.astype(float)) for name, column in values.items()}


REAL = scores(40, hits=1)


@pytest.mark.parametrize(
    ("candidate", "speed", "promoted", "reason"),
    [
        (scores(hits=0.8), 1, True, "combat/hits_land changed by +0.300"),
        (scores(-1, 0.99, 0.96, 0.8), 0.8, True, "swap_test, psnr, both_found, combat/hits_land, speed held"),
        (scores(), 1, False, "no clear gain"),
        (scores(hits=0.5175), 1, False, "no clear gain that matters"),
        (scores(swap=0.97, hits=0.8), 1, False, "swap_test is 0.030 worse than version 1's"),
        (scores(found=0.94, hits=0.8), 1, False, "both_found is 0.060 worse"),
        (scores(hits=0.8), 0.7, False, "70% of the champion's speed"),
    ],
)
def test_promotion_takes_a_gain_that_matters_and_every_guard(smoke_params, candidate, speed, promoted, reason):
    decision = decide(candidate, {1: scores()}, REAL, speed, smoke_params().promotion)
    assert decision.promoted == promoted
    assert reason in decision.reason


def test_an_engine_that_stops_fighting_is_refused_whatever_else_it_gains(smoke_params):
    decision = decide(scores(3, hits=0), {1: scores(swap=0.92)}, REAL, 1, smoke_params().promotion)
    assert not decision.promoted and decision.reason.count("combat/hits_land is") == 2


def test_with_no_telemetry_a_worse_picture_is_refused_and_a_better_one_promoted(smoke_params):
    def blind(psnr, swap):
        return {name: series for name, series in scores(psnr, swap).items() if name in ("psnr", "swap_test")}

    config, real = smoke_params().promotion, blind(40, 1)
    assert "psnr is 15.000 worse" in decide(blind(-5, 1), {1: blind(10, 0.92)}, real, 1, config).reason
    assert decide(blind(15, 1), {1: blind(10, 1)}, real, 1, config).promoted


@pytest.mark.parametrize("name", ["combat/hits_land", "display/hits_land", "late/whole_and_obeying"])
def test_a_first_engine_that_does_not_fight_is_refused(smoke_params, name):
    never, always = ({name: Series(NAMES[:60], np.full(60, share))} for share in (0.0, 1.0))
    decision = decide(scores() | never, {}, REAL | always, 1, smoke_params().promotion)
    assert not decision.promoted and decision.reason.startswith(f"{name} is 0.000")


def test_fewer_faults_are_a_gain_unless_old_ones_come_back(smoke_params):
    def searched(fresh, old):
        shares = {"search/faults": fresh, "search/old_faults": old}
        return scores() | {name: Series(NAMES, 1.0 * (np.arange(400) < 400 * share)) for name, share in shares.items()}

    def decision(fresh, old):
        return decide(searched(fresh, old), {1: searched(0.4, 0.2)}, REAL, 1, smoke_params().promotion)

    assert decision(0.2, 0.25).promoted and "search/faults changed by -0.200" in decision(0.2, 0.25).reason
    assert not decision(0.2, 0.5).promoted and "search/old_faults is 0.300 worse" in decision(0.2, 0.5).reason


def test_a_thousandth_of_a_decibel_is_no_gain(smoke_params):
    config = smoke_params("promotion.gain=psnr").promotion
    assert [decide(scores(gain), {1: scores()}, REAL, 1, config).promoted for gain in (0.001, 0.5)] == [False, True]


def test_the_first_engine_must_reach_the_floors_that_the_real_game_does(smoke_params):
    config = smoke_params().promotion
    assert decide(scores(), {}, REAL, 1, config).promoted
    assert "both_found is 0.000" in (lost := decide(scores(found=0), {}, REAL, 1, config)).reason and not lost.promoted
    assert decide(scores(found=0), {}, scores(found=0.1, hits=1), 1, config).promoted


def test_small_losses_do_not_add_up_over_many_promotions(smoke_params):
    versions, rivals = {1: scores(hits=0)}, [1]
    for number in range(2, 12):
        versions[number] = scores(found=1 - 0.03 * (number - 1), hits=0.09 * number)
        met = {version: versions[version] for version in rivals}
        if (decision := decide(versions[number], met, REAL, 1, smoke_params("promotion.floors={}").promotion)).promoted:
            rivals = [number, *decision.holders]
    assert rivals == [2, 1]


def test_a_gain_that_cannot_be_scored_or_believed_is_no_promotion(smoke_params):
    for gain, real in (("position_error", REAL), ("combat/hits_land", scores(hits=0.6))):
        decision = decide(scores(hits=0.9), {1: scores()}, real, 1, smoke_params(f"promotion.gain={gain}").promotion)
        assert not decision.promoted and f"cannot be scored on {gain}" in decision.reason


def test_a_candidate_and_its_champion_are_timed_on_one_backend(make_bundle, wan_streamer):
    shipped, large = (Bundle.open(folder) for folder in (SHIPPED, make_bundle(wan_streamer(), "wan")))
    assert [engine.backend for engine in on_one_backend([shipped, shipped], "auto")] == ["onnx", "onnx"]
    assert [engine.backend for engine in on_one_backend([large, shipped], "auto")] == ["torch", "torch"]
