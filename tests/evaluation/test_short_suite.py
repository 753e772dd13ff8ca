import hashlib

import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from wantofight.evaluation.config import SuiteConfig
from wantofight.evaluation.protocols.pixels import passes_swap_test, psnr, squared_error, ssim
from wantofight.evaluation.scoring import PIXELS, score
from wantofight.evaluation.subjects.subject import FLOOR, REAL, SWAPPED
from wantofight.evaluation.suites.scenes import SCENES, random_keys
from wantofight.evaluation.suites.staging import protocol_quotas, render_suite, short_quotas
from wantofight.evaluation.suites.suite import Suite


def segments_of(suite):
    return [segment for shard in suite.shards for segment in shard.segments()]


@pytest.fixture(scope="module")
def scores(suite, figures, tmp_path_factory):
    subjects = {"real": REAL, "crossed": SWAPPED, "floor": FLOOR}
    return figures(score("", suite.shards, subjects, [PIXELS], tmp_path_factory.mktemp("scored")))


def test_psnr_and_ssim_equal_scikit_images(suite):
    shard = segments_of(suite)[0]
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


def test_the_attack_traces_hold_no_direction(suite):
    moves = {segment.kind: bool(segment.keys[..., :4].any()) for segment in segments_of(suite)}
    assert moves == {"all_keys": True, "attack_keys": False, "drift": True}


def test_the_test_suite_shares_no_trace_with_validation(tmp_path, suite, arena):
    render_suite(arena, "test", short_quotas(SuiteConfig(name="test", traces=16, frames=33), 4), tmp_path)
    test, validation = (
        {keys.tobytes() for segment in segments_of(side) for keys in segment.keys} for side in (Suite(tmp_path), suite)
    )
    assert len(test) == 34
    assert not test & validation


def test_every_kind_has_its_own_random_numbers():
    scenes = [*SCENES.values(), random_keys("all_keys", 8), random_keys("attack_keys", 8)]
    assert len({scene.stream for scene in scenes}) == len(scenes)


def test_the_suites_keep_the_keys_and_starts_on_which_figures_were_published(tmp_path, arena):
    quotas = short_quotas(SuiteConfig(name="test", traces=5, frames=33), 4)
    del quotas["drift"]
    render_suite(arena, "test", quotas | protocol_quotas({"assault": 1, "chase": 2, "basic": 2}), tmp_path)
    digest = hashlib.sha256()
    for segment in segments_of(Suite(tmp_path)):
        digest.update(segment.keys.tobytes() + b"".join(start.state for start in segment.starts))
    assert digest.hexdigest()[:12] == "dcaf75647fbc"
