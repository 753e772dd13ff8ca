import cv2
import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from wantofight.evaluation.config import SuiteConfig
from wantofight.evaluation.metrics import passes_swap_test, psnr, squared_error, ssim
from wantofight.evaluation.scoring import _drifting, score
from wantofight.evaluation.subjects import FLOOR, REAL, SWAPPED, Subject
from wantofight.evaluation.suite import Suite, render_suite


def blurred(shard):
    frames = [cv2.blur(frame, (13, 5)) for frame in shard.truth.reshape(-1, 48, 64, 3)]
    return np.reshape(frames, shard.truth.shape)


@pytest.fixture(scope="module")
def scores(suite, figures, tmp_path_factory):
    subjects = {"real": REAL, "crossed": SWAPPED, "floor": FLOOR, "blurred": Subject("blurred", blurred)}
    return figures(score(suite, subjects, 2, tmp_path_factory.mktemp("scored")))


def test_psnr_and_ssim_equal_scikit_images(suite):
    shard = next(iter(suite))
    one, other = shard.truth[0], shard.swapped[0]
    options = {"channel_axis": 2, "gaussian_weights": True, "use_sample_covariance": False}
    expected = np.mean([structural_similarity(a, b, **options) for a, b in zip(one, other, strict=True)])
    assert ssim(one, other) == pytest.approx(expected, abs=1e-4)
    assert psnr(squared_error(one, other)) == pytest.approx(peak_signal_noise_ratio(one, other))


def test_a_tie_fails_the_swap_test_and_equal_renders_are_left_out():
    dark, grey, light = (np.full((1, 2, 2, 3), value, np.uint8) for value in (0, 10, 20))
    assert passes_swap_test(grey, dark, light) is False
    assert passes_swap_test(grey, dark, dark) is None


def test_the_swap_tests_tell_right_keys_from_crossed_and_ignored_ones(scores):
    for measure in ("swap_test", "attack_swap_test"):
        assert (scores["real"][measure], scores["crossed"][measure]) == (1, 0)
        assert scores["floor"][measure] == pytest.approx(0.5, abs=0.15)


def test_a_blur_passes_swap_test_and_psnr_but_has_no_fighters(scores):
    assert scores["blurred"]["swap_test"] > 0.9
    assert scores["blurred"]["psnr_over_floor"] > 2
    assert scores["blurred"]["both_found"] < 0.1
    assert scores["blurred"]["position_error"] > scores["floor"]["position_error"] > 5
    assert scores["real"]["both_found"] > 0.93


def test_the_attack_traces_hold_no_direction(suite):
    moves = {shard.kind: bool(shard.keys[..., :4].any()) for shard in suite}
    assert moves == {"all_keys": True, "attack_keys": False}


def test_the_test_suite_shares_no_trace_with_validation(tmp_path, suite, arena):
    render_suite(arena, SuiteConfig(name="test", traces=20, frames=33), tmp_path)
    test, validation = ({keys.tobytes() for shard in own for keys in shard.keys} for own in (Suite(tmp_path), suite))
    assert len(test) == 40
    assert not test & validation
    drifts = (next(_drifting(side, 1)).keys for side in (Suite(tmp_path), suite))
    assert not np.array_equal(*drifts)
