import numpy as np
import pytest
from scipy import stats

from wantofight.evaluation.stats.intervals import difference, figure
from wantofight.evaluation.stats.results import differences, figures_of
from wantofight.evaluation.stats.samples import Series
from wantofight.evaluation.stats.verdicts import verdicts


def series(values):
    """A row for each sequence."""
    values = np.array(values, float).reshape(len(values), -1)
    return Series(np.arange(len(values)).astype(str).repeat(values.shape[1]), values.ravel())


def span(result):
    return pytest.approx((result.low, result.high), abs=2e-3)


@pytest.mark.parametrize("passes", [0, 1, 50, 99, 100])
def test_a_share_gets_wilsons_interval_even_at_the_ends(passes):
    expected = stats.binomtest(passes, 100).proportion_ci(method="wilson")
    assert tuple(expected) == span(figure(series(np.arange(100) < passes), "share"))


def test_a_mean_and_a_paired_difference_get_students_intervals():
    random = np.random.default_rng(0)
    before = random.normal(0, 10, 20)
    after = before + random.normal(1, 0.5, 20)
    assert tuple(stats.ttest_1samp(after, 0).confidence_interval()) == span(figure(series(after), "mean"))
    shuffled = Series(*(part[::-1] for part in series(before)))
    assert tuple(stats.ttest_rel(after, before).confidence_interval()) == span(
        difference(series(after), shuffled, "mean")
    )


def test_copies_within_a_sequence_do_not_narrow_an_interval():
    values = np.arange(40) % 3 == 0
    once, often = (figure(series(np.tile(values[:, None], copies)), "share") for copies in (1, 50))
    assert (once.low, once.high) == span(often)


@pytest.mark.parametrize("statistic", ["share", "mean", "median"])
def test_intervals_hold_the_truth_about_95_times_in_100(statistic):
    random, held = np.random.default_rng(1), []
    for _ in range(600):
        one, other = random.normal(size=(80, 1)) + random.normal(size=(2, 80, 3))
        one, other, truth = (one > 0, other > 0, 0.5) if statistic == "share" else (one, other, 0)
        alone, paired = figure(series(one), statistic), difference(series(one), series(other), statistic)
        held.append((alone.low <= truth <= alone.high, paired.low <= 0 <= paired.high))
    assert np.mean(held, axis=0) == pytest.approx(0.95, abs=0.03)


def test_an_interval_stays_in_its_measure_s_range_and_gains_no_verdict_by_that():
    shown = figures_of({"ssim": series([0.8, 1, 1]), "fidelity/lpips/basic": series([0, 0, 0.2])})
    assert (shown["ssim"].high, shown["fidelity/lpips/basic"].low) == (1, 0)
    changes = differences({"swap_test": series([1, 1, 0])}, {"swap_test": series([0, 0, 0])})
    assert changes["swap_test"].high == 1 and verdicts(changes, (), 1) == {"swap_test": "no clear change"}


def test_one_sequence_gives_no_interval_and_no_verdict():
    change = difference(series([3]), series([1]), "mean")
    assert (change.text(signed=True), verdicts({"psnr": change}, (), 1)) == ("+2.0", {"psnr": "no clear change"})
