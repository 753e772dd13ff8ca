"""What stages 1 and 2 are given."""

from pydantic import PositiveFloat

from .config import Share, TrainConfig


class DenoisingTraining(TrainConfig):
    control_boost: PositiveFloat = 1
    pure_noise: Share


class BidirectionalTraining(DenoisingTraining):
    curriculum: bool


class CausalTraining(DenoisingTraining):
    paired: bool
    context_noise: Share
    damage: Share
    edges: Share
    changes: Share = 0
