"""The stage that scores, times and films the engine on the short suite."""

from ...evaluation.report import Report
from .. import paths
from ..entrant import Entrant
from ..scorecard import Scorecard
from .context import Context


def evaluate(context: Context) -> None:
    root = context.root
    entrant = Entrant.of(root, context.params.evaluation.teacher_steps)
    results = Scorecard(root, context.params, entrant).save(root / paths.REPORT)
    Report.of(results).write(root / paths.SCORES)
    for (name, step), value in results.points().items():
        context.log(step, {name: value})
