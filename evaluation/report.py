"""An evaluation's figures, as stored in scores.json."""

from ..episodes.stored import Document

Scores = dict[str, dict[str, float]]
"""For each subject, each measure. A measure that no trace can give is absent."""


class Report(Document):
    scores: Scores
    speed: dict[str, float]

    def flat(self) -> dict[str, float]:
        groups = self.scores | {"speed": self.speed}
        return {f"{group}/{name}": value for group, values in groups.items() for name, value in values.items()}
