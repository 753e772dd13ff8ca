"""What one experiment found: some fields of a game file, how sure it is of them, and why."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Confidence = Literal["sure", "likely", "not found"]
Fields = dict[str, Any]
"""A part of a game file, as YAML would give it."""


@dataclass(frozen=True)
class Finding:
    name: str
    confidence: Confidence
    evidence: str
    fields: Mapping[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.name}, {self.confidence}: {self.evidence}"


def sure_if(condition: object) -> Confidence:
    return "sure" if condition else "likely"
