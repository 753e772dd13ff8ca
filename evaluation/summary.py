"""A run's figures as a few sentences: what works, what fails, and what was not measured."""

from typing import NamedTuple

from .measures import MEASURES
from .results import STUDENT, Results
from .verdicts import failed_controls


class _Claim(NamedTuple):
    topic: str
    words: str
    good: float
    """The share from which it is said to work."""


_CLAIMS = {
    "swap_test": _Claim("keys", "The right fighter follows the keys in {} of clips.", 0.9),
    "attack_swap_test": _Claim("keys", "With attack keys alone, the right one strikes in {}.", 0.9),
    "both_found": _Claim("presence", "Both fighters can be found at the end of {} of clips.", 0.85),
    "binding/reader": _Claim("identity binding", "Each player keeps their own fighter in {} of scenarios.", 0.85),
    "combat/hits_land": _Claim("combat", "{} of hits take health.", 0.6),
    "combat/stuns": _Claim("combat", "The victim reels from {} of hits.", 0.6),
    "combat/false_drops": _Claim("combat", "{} of drops in health have no hit behind them.", 0.2),
    "combat/knockouts": _Claim("combat", "{} of KOs happen.", 0.6),
    "drift/whole": _Claim("drift", "Both fighters are whole in {} of the sessions' frames.", 0.9),
    "drift/obeys": _Claim("drift", "They obey {} of those sessions' probes.", 0.9),
}


def summary(results: Results) -> dict[str, str]:
    """Sentences by heading. A heading with nothing to say is left out."""
    figures, failed = results.figures[STUDENT], failed_controls(results.figures)
    said: dict[str, list[str]] = {"What works": [], "What fails": [], "What was not measured": []}
    for name, claim in _CLAIMS.items():
        if name in figures and name not in failed:
            works = MEASURES[name].better * (figures[name].value - claim.good) >= 0
            said["What works" if works else "What fails"].append(claim.words.format(f"{figures[name].value:.1%}"))
    believed = {claim.topic for name, claim in _CLAIMS.items() if name in figures and name not in failed}
    scored = {claim.topic for name, claim in _CLAIMS.items() if name in figures}
    topics = dict.fromkeys(claim.topic for claim in _CLAIMS.values())
    if absent := [topic for topic in topics if topic not in scored]:
        how = "" if "fidelity/ssim" in figures else " `wantofight evaluate` scores what the short suite cannot."
        said["What was not measured"].append(f"This report has no figure for: {', '.join(absent)}.{how}")
    if doubted := [topic for topic in topics if topic in scored - believed]:
        said["What was not measured"].append(f"The judge fails on the real game for: {', '.join(doubted)}.")
    return {heading: " ".join(sentences) for heading, sentences in said.items() if sentences}
