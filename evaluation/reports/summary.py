"""A run's figures in sentences: a verdict against the floor, what works, what fails, and what was not measured."""

from typing import NamedTuple

from ..stats.measures import CHANCE, MEASURES, pass_mark
from ..stats.results import STUDENT, Results
from ..stats.verdicts import BETTER, failed_controls, verdicts


class _Claim(NamedTuple):
    topic: str
    words: str


_CLAIMS = {
    "swap_test": _Claim("keys", "{} of clips are nearer to the real game than to it with the players' keys exchanged"),
    "attack_swap_test": _Claim("keys", "With attack keys alone, {} of clips are nearer to the real game"),
    "display/hits_land": _Claim("combat", "{} of hits show on the display"),
    "display/false_drops": _Claim("combat", "{} of near misses change a display"),
    "late/whole_and_obeying": _Claim("late play", "Both fighters are whole and obey in {} of probes late in a match"),
    "both_found": _Claim("presence", "Both fighters can be found at the end of {} of clips"),
    "binding/reader": _Claim("identity binding", "Each player keeps their own fighter in {} of scenarios"),
    "combat/hits_land": _Claim("combat", "{} of hits take health"),
    "combat/stuns": _Claim("combat", "The victim reels from {} of hits"),
    "combat/false_drops": _Claim("combat", "{} of drops in health have no hit behind them"),
    "combat/knockouts": _Claim("combat", "{} of KOs happen"),
    "drift/whole": _Claim("drift", "Both fighters are whole in {} of the sessions' frames"),
    "drift/obeys": _Claim("drift", "The fighters obey {} of the sessions' probes"),
}
_SKILLS = {
    "swap_test": "following the keys",
    "display/hits_land": "landing hits",
    "late/whole_and_obeying": "keeping both fighters late in a match",
}
_IF_IT_HITS = {"display/false_drops": "display/hits_land", "combat/false_drops": "combat/hits_land"}
"""A display that never changes has no false drops."""
_WORKS, _FAILS, _UNSETTLED, _UNMEASURED = "What works", "What fails", "What is not settled", "What was not measured"


def chance_of(name: str, results: Results) -> float | None:
    floor = results.figures.get("floor", {})
    return CHANCE.get(name, floor[name].value if name in floor else None)


def verdict(results: Results) -> str:
    gains, failed = results.gains.get("floor", {}), failed_controls(results.figures)
    changes = {name: gains[name] for name in _SKILLS if name in gains and name not in failed}
    said = verdicts(changes, (), len(changes))
    won, lost = ([_SKILLS[name] for name in said if (said[name] == BETTER) == side] for side in (True, False))
    if not said:
        return "Nothing here holds this engine against a frozen first frame."
    if not won:
        return f"This engine is not clearly better than a frozen first frame at {' or at '.join(lost)}."
    rest = f", and is not clearly better at {' or at '.join(lost)}" if lost else ""
    outcomes = list(_outcomes(results).values())
    marks = f"It reaches {outcomes.count(_WORKS)} of {len(outcomes)} pass marks."
    return f"This engine beats a frozen first frame at {' and at '.join(won)}{rest}. {marks}"


def _outcomes(results: Results) -> dict[str, str]:
    figures, failed, outcomes = results.figures[STUDENT], failed_controls(results.figures), dict[str, str]()
    for name in _CLAIMS:
        if name not in figures or name in failed or (mark := pass_mark(name)) is None:
            continue
        figure = figures[name]
        if MEASURES[name].better * (figure.value - mark) < 0:
            outcomes[name] = _FAILS
        elif name in _IF_IT_HITS:
            outcomes[name] = _WORKS if outcomes.get(_IF_IT_HITS[name]) == _WORKS else _UNSETTLED
        else:
            outcomes[name] = _WORKS if (figure.low or 0) > max(chance_of(name, results) or 0, 0.5) else _UNSETTLED
    return outcomes


def summary(results: Results) -> dict[str, list[str]]:
    """Sentences by heading. A heading with nothing to say is left out."""
    figures, outcomes = results.figures[STUDENT], _outcomes(results)
    said: dict[str, list[str]] = {heading: [] for heading in (_FAILS, _UNSETTLED, _WORKS, _UNMEASURED)}
    for name, outcome in outcomes.items():
        figure, chance = figures[name], chance_of(name, results)
        luck = "" if chance is None else f"{'chance' if name in CHANCE else 'a frozen frame'} gives {chance:.0%}; "
        mark = f"the pass mark is {pass_mark(name):.0%}{' or less' * (MEASURES[name].better < 0)}"
        idle = ", which counts only once hits land" * (outcome == _UNSETTLED and name in _IF_IT_HITS)
        words = _CLAIMS[name].words.format(f"{figure.value:.1%}")
        said[outcome].append(f"{words}{idle} (clips: {figure.sequences}; {luck}{mark}).")
    believed = {_CLAIMS[name].topic for name in outcomes}
    scored = {claim.topic for name, claim in _CLAIMS.items() if name in figures}
    topics = dict.fromkeys(claim.topic for claim in _CLAIMS.values())
    if absent := [topic for topic in topics if topic not in scored]:
        how = "" if "fidelity/ssim" in figures else " `wantofight evaluate` scores more where a game has telemetry."
        said[_UNMEASURED].append(f"This report has no figure for: {', '.join(absent)}.{how}")
    if doubted := [topic for topic in topics if topic in scored - believed]:
        said[_UNMEASURED].append(f"The judge fails on the real game for: {', '.join(doubted)}.")
    return {heading: sentences for heading, sentences in said.items() if sentences}
