"""The one exception for faults that the user can mend."""

from pydantic import ValidationError


class WanToFightError(ValueError):
    """Bad input or a missing resource. The message names the thing, the cause and the next step."""


def explain(error: ValidationError) -> str:
    """Pydantic's findings on one line, each after the dotted name of its field."""
    findings = []
    for finding in error.errors():
        name = ".".join(str(part) for part in finding["loc"])
        if finding["type"] == "extra_forbidden":
            findings.append(f"unknown parameter {name}")
        else:
            cause = finding["msg"].removeprefix("Value error, ")
            findings.append(f"{name}: {cause}" if name else cause)
    return "; ".join(findings)
