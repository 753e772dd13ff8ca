"""When a difference may be called better or worse: its measure passes its controls, and chance cannot explain it."""

from collections.abc import Collection, Iterator, Mapping

from scipy.special import stdtrit

from .intervals import Figure
from .measures import MEASURES, base_of, measure_of

BETTER, WORSE, UNCLEAR, WITHHELD = "better", "worse", "no clear change", "no verdict"
_CHANCE, _BINDING_MISSES, _JUDGE_MISSES = 0.05, 0.01, 0.1
_IN_LAST_FRAME = ("both_found", "position_error")
_BY_READER = (
    *_IN_LAST_FRAME,
    *(
        name
        for name in MEASURES
        if name.startswith(("binding/reader", "control/", "combat/", "projectile/", "clock/", "drift/"))
    ),
)
_BY_FORKS = tuple(name for name in MEASURES if name.startswith(("display/", "late/")))
_JUDGES = {"both_found": _IN_LAST_FRAME, "binding/reader": _BY_READER, "control/both_whole": _BY_READER}
"""A judge that fails one of these is not believed on anything."""
_NEURAL = ("fidelity/dino", "fidelity/lpips")
_WON_BY_IDLING = (
    *_NEURAL, "both_found", "control/both_whole", "combat/false_drops", "combat/health_rises", "combat/blocks_hold",
    "drift/whole", "drift/glitches_mid_round", "projectile/unthrown", "projectile/blocked", "display/false_drops",
)  # fmt: skip
"""A frozen picture, or fighters who never fall, can win these."""
_ACTIVITY = ("swap_test", "attack_swap_test", "display/hits_land", "combat/hits_land", "combat/knockouts")


def failed_controls(figures: Mapping[str, Mapping[str, Figure]]) -> dict[str, str]:
    """Each measure that is not to be believed on this suite, and why. `figures` are by subject."""
    values = {subject: {name: figure.value for name, figure in row.items()} for subject, row in figures.items()}
    failed: dict[str, str] = {}
    for name, reason in _failures(*(values.get(subject, {}) for subject in ("real", "swapped", "floor", "codec"))):
        if name not in failed:
            failed = dict.fromkeys(_JUDGES.get(name, (name,)), reason) | failed
    return failed


def _failures(
    real: dict[str, float], swapped: dict[str, float], floor: dict[str, float], codec: dict[str, float]
) -> Iterator[tuple[str, str]]:
    for name in ("binding/reader", "binding/vision"):
        if name in real and max(1 - real[name], swapped.get(name, 0)) > _BINDING_MISSES + 1e-9:
            passes = f"passes {real[name]:.1%} of real videos and {swapped.get(name, 0):.1%} with the keys exchanged"
            yield name, f"The judge of {name} {passes}, so distrust what it scores."
    for name in (*_BY_READER, *_BY_FORKS):
        statistic, better, _ = MEASURES[name]
        if name in real and statistic == "share" and abs(real[name] - (better > 0)) > _JUDGE_MISSES + 1e-9:
            yield name, f"The real game scores {real[name]:.1%} on {name}, so distrust that judge's score."
    for name in sorted(floor.keys() & codec.keys() & set(_NEURAL)):
        if MEASURES[name].better * (floor[name] - codec[name]) >= 0 and codec["fidelity/ssim"] > floor["fidelity/ssim"]:
            yield name, f"{name} ranks the repeated first frame above the codec's copy of the truth, so distrust it."


def verdicts(changes: Mapping[str, Figure], failed: Collection[str], comparisons: int) -> dict[str, str]:
    """For one subject's paired differences from another. Chance gives a verdict in 5% of such sets of `comparisons`."""
    signs = {name: _sign(change, comparisons) for name, change in changes.items()}
    livelier = {signs.get(name, 0) for name in _ACTIVITY if name not in failed}
    said = {}
    for name, sign in signs.items():
        gain = sign * measure_of(name).better
        if base_of(name) in failed or (gain and base_of(name) in _WON_BY_IDLING and -gain in livelier):
            said[name] = WITHHELD
        else:
            said[name] = ("differs", BETTER, WORSE)[gain] if sign else UNCLEAR
    return said


def whole_measures(changes: Mapping[str, Figure]) -> dict[str, Figure]:
    return {name: change for name, change in changes.items() if name in MEASURES}


def _sign(change: Figure, comparisons: int) -> int:
    """0 unless all of the interval is on one side, once it is widened by Bonferroni's rule."""
    if change.low is None or change.high is None:
        return 0
    wider, usual = (stdtrit(change.sequences - 1, 1 - _CHANCE / 2 / count) for count in (max(comparisons, 1), 1))
    # One side may have been cut at the end of the measure's range.
    if abs(change.value) <= max(change.high - change.value, change.value - change.low) * wider / usual:
        return 0
    return 1 if change.value > 0 else -1
