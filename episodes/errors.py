"""The one exception for faults that the user can mend."""

import errno

from pydantic import ValidationError


class WanToFightError(ValueError):
    """Bad input or a missing resource. The message names the thing, the cause and the next step."""


def is_disk_full(error: BaseException | None) -> bool:
    """Libraries wrap that error in their own."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return True
    return error is not None and is_disk_full(error.__cause__ or error.__context__)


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
