import numpy as np
import pytest

from wantofight.evaluation.intervals import Figure, difference
from wantofight.evaluation.measures import MEASURES
from wantofight.evaluation.results import Provenance, Results
from wantofight.evaluation.samples import Series
from wantofight.evaluation.summary import summary
from wantofight.evaluation.verdicts import failed_controls, verdicts


def figures(values):
    return {
        name: Figure(value=value, low=value - 0.01, high=value + 0.01, sequences=99) for name, value in values.items()
    }


def said(changes, failed=()):
    return list(verdicts(figures(changes), failed, len(changes)).values())


def test_a_verdict_knows_which_way_is_better():
    changes = {"psnr": 1, "position_error": 1, "control/response_frames/jump": 1, "ssim": 0.005}
    assert said(changes) == ["better", "worse", "differs", "no clear change"]


def test_a_frozen_picture_and_an_engine_with_no_kos_are_not_called_better():
    assert said({"swap_test": -0.5, "fidelity/dino": 0.05, "both_found": 0.1}) == ["worse", "no verdict", "no verdict"]
    assert said({"swap_test": 0.5, "fidelity/dino": -0.05}) == ["better", "no verdict"]
    assert said({"swap_test": 0, "fidelity/dino": 0.05}) == ["no clear change", "better"]
    fewer = {"combat/knockouts": -0.9, "drift/glitches": -3, "drift/glitches_mid_round": -1}
    assert said(fewer) == ["worse", "differs", "no verdict"]


def test_chance_seldom_gives_any_verdict_among_many_measures():
    random, names = np.random.default_rng(0), np.arange(50).astype(str)

    def any_verdict(comparisons):
        pairs = {name: [Series(names, random.normal(size=50)) for _ in range(2)] for name in MEASURES}
        changes = {name: difference(*pair, "mean") for name, pair in pairs.items()}
        return set(verdicts(changes, (), comparisons).values()) != {"no clear change"}

    assert sum(any_verdict(len(MEASURES)) for _ in range(100)) < 12
    assert sum(any_verdict(1) for _ in range(20)) > 10


@pytest.mark.parametrize(
    ("subjects", "failed", "believed"),
    [
        ({"real": {"both_found": 0.87}}, "position_error", "psnr"),
        ({"real": {"combat/false_drops": 0.3, "combat/stuns": 0.95}}, "combat/false_drops", "combat/stuns"),
        ({"real": {"binding/vision": 1}, "swapped": {"binding/vision": 0.4}}, "binding/vision", "binding/reader"),
        ({"real": {"binding/reader": 0.9}, "swapped": {"binding/reader": 0}}, "combat/hits_land", "fidelity/ssim"),
        (
            {
                "floor": {"fidelity/dino": 0.95, "fidelity/ssim": 0.8},
                "codec": {"fidelity/dino": 0.91, "fidelity/ssim": 0.9},
            },
            "fidelity/dino",
            "fidelity/ssim",
        ),
    ],
)
def test_what_fails_its_control_gives_no_verdict(subjects, failed, believed):
    controls = failed_controls({subject: figures(values) for subject, values in subjects.items()})
    changes = {failed: 0.5, f"{failed}/part": 0.5, believed: 0.5}
    assert said(changes, controls) == ["no verdict", "no verdict", "better"]


def test_the_summary_says_that_an_engine_does_not_fight_or_that_nobody_looked():
    def of(student, real):
        provenance = Provenance(**dict.fromkeys(Provenance.model_fields, ""))
        rows = {"student": figures({"swap_test": 0.997} | student), "real": figures(real)}
        return summary(Results(provenance=provenance, parameters={}, figures=rows, gains={}, speed={}, unavailable={}))

    scored = of({"combat/hits_land": 0.005}, {"combat/hits_land": 1})
    assert "99.7%" in scored["What works"] and scored["What fails"] == "0.5% of hits take health."
    assert "combat" not in scored["What was not measured"]
    for unknown in (of({}, {}), of({"combat/hits_land": 0.005}, {"combat/hits_land": 0.5})):
        assert "combat" in unknown["What was not measured"] and "What fails" not in unknown
