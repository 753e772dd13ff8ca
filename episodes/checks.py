"""Named checks that all run, whichever of them fail."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from .errors import WanToFightError


class Check(NamedTuple):
    name: str
    passed: bool
    finding: str
    """For a failure, the cause and the fix."""


def run_checks(checks: Mapping[str, Callable[[], str]]) -> list[Check]:
    results = []
    for name, check in checks.items():
        try:
            results.append(Check(name, True, check()))
        except WanToFightError as error:
            results.append(Check(name, False, str(error)))
    return results


def require(checks: Sequence[Check], subject: str) -> None:
    if failed := [check for check in checks if not check.passed]:
        raise WanToFightError(f"{subject} fails the check `{failed[0].name}`. {failed[0].finding}")
