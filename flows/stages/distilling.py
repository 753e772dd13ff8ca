"""The stage that distils the teacher into the student."""

from ...training.distillation import Distillation
from ...training.loop import train
from ..workspace import paths
from .context import Context
from .denoisers import latent_clips
from .networks import load_transformer
from .strategies import save_network, training_strategy


def distill(context: Context) -> None:
    with training_strategy(context) as strategy:
        teacher, params = load_transformer(context, paths.TEACHER), context.params
        clips = latent_clips(context, params.causal)
        objective = Distillation(teacher, clips, params.distill, params.sampler, params.seed, strategy)
        train(objective, context.work, context.log, strategy)
        save_network(context, paths.STUDENT, objective.student, strategy)
