"""The stage that trains the state reader."""

from ...episodes.cast import Cast
from ...evaluation.judges.examples import Examples
from ...evaluation.judges.reader import ReaderHeader
from ...evaluation.judges.training import ReaderTraining, new_reader
from ...models.weights import best_device
from ...training.loop import train
from ...training.strategy import Strategy
from ..workspace import paths
from .context import Context


def reader(context: Context) -> None:
    root, config = context.root, context.params.reader
    if (examples := Examples.load(root / paths.EXAMPLES)) is None:
        ReaderHeader(width=config.width, identities=(), actions=(), least_loss=None).save(root / paths.READER)
        return
    model = new_reader(examples, list(Cast.load(root / paths.CAST).portraits), config.width).to(best_device())
    training = ReaderTraining(model, examples, config)
    train(training, context.work, context.log, Strategy(context.params.cluster))
    training.backdrops.save(root / paths.READER)
    model.save(root / paths.READER)
