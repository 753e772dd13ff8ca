"""The stage that scores, times and films the engine."""

from ...evaluation.report import Report
from ...evaluation.scoring import score
from ...evaluation.side_by_side import write_side_by_side
from ...evaluation.speed import measure_speed
from ...evaluation.subjects import subjects
from ...evaluation.suite import Suite
from ...models.bundle import Bundle
from ...models.engine import StreamingEngine
from ...models.weights import best_device
from .. import paths
from .context import Context
from .networks import load_codec, load_transformer


def evaluate(context: Context) -> None:
    root, config = context.root, context.params.evaluation
    bundle, suite = Bundle.load(root / paths.ENGINE, best_device()), Suite(root / paths.SUITE)
    speed = measure_speed(StreamingEngine(bundle), config.speed_frames)
    rivals = subjects(
        bundle, load_transformer(context, paths.TEACHER), load_codec(context, paths.CODEC), config.teacher_steps
    )
    report = Report(scores=score(suite, rivals), speed=speed)
    write_side_by_side(root / paths.VIDEO, suite, rivals["student"], config.video_traces)
    report.write(root / paths.SCORES)
    context.log(0, report.flat())
