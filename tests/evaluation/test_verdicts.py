import numpy as np
import pytest

from wantofight import WanToFightError
from wantofight.evaluation.ablations import Ablations
from wantofight.evaluation.reports.page import write_page
from wantofight.evaluation.reports.summary import summary, verdict
from wantofight.evaluation.stats.intervals import Figure, difference
from wantofight.evaluation.stats.measures import MEASURES
from wantofight.evaluation.stats.results import Provenance, Results, check_comparable, figures_of, gains_of
from wantofight.evaluation.stats.samples import Series
from wantofight.evaluation.stats.verdicts import failed_controls, verdicts

NOWHERE = Provenance(**dict.fromkeys(Provenance.model_fields, ""))
SPEED = {"frames_per_second": 1, "memory_growth_mb": 0}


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


def results_of(**subjects):
    """From each subject's passes and trials by measure."""
    samples = {
        subject: {
            name: Series(np.arange(trials).astype(str), (np.arange(trials) < passes).astype(float))
            for name, (passes, trials) in shares.items()
        }
        for subject, shares in subjects.items()
    }
    rows = {subject: figures_of(series) for subject, series in samples.items()}
    return Results(
        provenance=NOWHERE, parameters={}, figures=rows, gains=gains_of(samples), speed=SPEED, unavailable={}
    )


def test_the_summary_says_that_an_engine_does_not_fight_or_that_nobody_looked():
    def of(student, real):
        return summary(results_of(student={"swap_test": (299, 300)} | student, real=real))

    scored = of({"combat/hits_land": (1, 200)}, {"combat/hits_land": (200, 200)})
    assert "99.7%" in scored["What works"][0] and scored["What fails"][0].startswith("0.5% of hits take health")
    assert "combat" not in " ".join(scored["What was not measured"])
    for unknown in (of({}, {}), of({"combat/hits_land": (1, 200)}, {"combat/hits_land": (100, 200)})):
        assert "combat" in " ".join(unknown["What was not measured"]) and "What fails" not in unknown


FROZEN = {"swap_test": (6, 12), "display/hits_land": (0, 12), "display/false_drops": (0, 12)}


def test_nine_of_twelve_coin_tosses_open_the_report_with_no_praise(tmp_path):
    results = results_of(floor=FROZEN, student=FROZEN | {"swap_test": (9, 12)})
    assert verdict(results).startswith("This engine is not clearly better than a frozen first frame")
    assert "What works" not in summary(results)
    write_page(tmp_path / "page.html", "name", results, [], [])
    page = (tmp_path / "page.html").read_text()
    assert page.index(verdict(results)) < page.index("chance gives 50%; the pass mark is 97%")
    assert '<th scope="row">pass mark</th><td>0.970</td>' in page and "<dt>swap test</dt>" in page


def test_the_verdict_names_what_beats_the_floor_and_a_lucky_few_settle_nothing():
    results = results_of(floor=FROZEN, student=FROZEN | {"display/hits_land": (11, 12)})
    assert verdict(results) == (
        "This engine beats a frozen first frame at landing hits, and is not clearly better at following the keys. "
        "It reaches 2 of 3 pass marks."
    )
    assert "What works" not in summary(results_of(student={"swap_test": (2, 2)}))


@pytest.mark.parametrize(
    ("passes", "expected"), [((25,), "no verdict"), ((21, 30, 18), "no clear change"), ((24, 25, 26), "better")]
)
def test_an_ablation_s_verdict_must_hold_from_seed_to_seed(passes, expected):
    ablations = Ablations(
        provenance=NOWHERE,
        seeds=tuple(range(len(passes))),
        figures={name: figures({"swap_test": 1}) for name in ("full", "no_gate")},
        changes={"no_gate": figures({"swap_test": 0.05})},
        by_seed={"full": {"swap_test": (0.2,) * len(passes)}, "no_gate": {"swap_test": tuple(np.divide(passes, 100))}},
        notes=(),
    )
    (table,) = ablations.tables()
    assert table.rows[1][0] == "no_gate" and table.rows[1][4] == expected
    # Student's t with 2 degrees of freedom is 4.303.
    assert passes != (24, 25, 26) or table.rows[1][2:4] == ["0.250 [0.225, 0.275]", "+0.050 [+0.025, +0.075]"]


def test_scores_of_another_suite_or_judge_are_not_compared():
    one = results_of(student=FROZEN).model_copy(update={"judges": {"reader": "a"}})
    check_comparable([one, one.model_copy(update={"judges": {"reader": "a", "dino": "b"}})])
    with pytest.raises(WanToFightError, match=r"different judges \(reader\)"):
        check_comparable([one, one.model_copy(update={"judges": {"reader": "b"}})])
    other = NOWHERE.model_copy(update={"suite": "arena-test-short", "suite_version": "0a"})
    with pytest.raises(WanToFightError, match=r"different suites .*arena-test-short 0a"):
        check_comparable([one, one.model_copy(update={"provenance": other})])
