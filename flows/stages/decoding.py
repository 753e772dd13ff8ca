"""The stage that trains the codec's smaller decoder."""

from ...training.codecs.tuning import tune_decoder
from ..workspace import paths
from .context import Context
from .encoding import codec_run, load_codec
from .strategies import save_network, training_strategy


def decoder(context: Context) -> None:
    with training_strategy(context) as strategy:
        pruned = tune_decoder(load_codec(context, paths.CODEC), context.params.decoder, codec_run(context, strategy))
        save_network(context, paths.PRUNED_CODEC, pruned, strategy)
