"""The stage that scores, times and films the engine on the short suite."""

from ...evaluation.report import Report
from ..workspace import paths
from .candidate import Candidate
from .context import Context
from .scorecard import Scorecard


def evaluate(context: Context) -> None:
    root = context.root
    candidate = Candidate.of(root, context.params.evaluation.teacher_steps)
    results = Scorecard(root, context.params, candidate).save(root / paths.REPORT)
    Report.of(results).write(root / paths.SCORES)
    for (name, step), value in results.points().items():
        context.log(step, {name: value})
