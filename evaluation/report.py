"""The short suite's figures with no intervals, as stored in scores.json for `dvc metrics`."""

from ..episodes.stored import Document
from .measures import MEASURES
from .results import Results


class Report(Document):
    scores: dict[str, dict[str, float]]
    """For each subject, each measure. A measure that no trace can give is absent."""
    speed: dict[str, float]

    @classmethod
    def of(cls, results: Results) -> "Report":
        scores = {
            subject: {name: figure.value for name, figure in row.items() if name in MEASURES}
            for subject, row in results.figures.items()
        }
        return cls(scores=scores, speed=results.speed)
