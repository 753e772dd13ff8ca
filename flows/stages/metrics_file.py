"""A stage's metrics as lines of JSON, which the stage appends to and a flow follows into MLflow."""

import json
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class MetricsFile:
    folder: Path

    @property
    def _path(self) -> Path:
        return self.folder / "metrics.jsonl"

    def append(self, step: int, values: dict[str, float]) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        with self._path.open("a", encoding="utf-8") as file:
            # The newline comes first, so that a line cut short by a full disk does not spoil the next.
            file.write("\n" + json.dumps({"format": 1, "step": step, "values": values}))

    def read(self) -> dict[tuple[str, int], float]:
        """The last value written for each name and step."""
        points: dict[tuple[str, int], float] = {}
        for line in self._path.read_text(encoding="utf-8").splitlines() if self._path.exists() else ():
            if line.endswith("}}"):
                record = json.loads(line)
                points |= {(name, record["step"]): value for name, value in record["values"].items()}
        return points
