"""What a stage function is given."""

from dataclasses import dataclass
from pathlib import Path

from ..workspace.params import Params
from .metrics_file import MetricsFile


@dataclass(frozen=True)
class Context:
    root: Path
    params: Params
    work: Path
    """A folder for these parameters and inputs alone, which outlives the stage."""

    def log(self, step: int, values: dict[str, float]) -> None:
        MetricsFile(self.work).append(step, values)
