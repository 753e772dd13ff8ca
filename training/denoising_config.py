"""What stages 1 and 2 are given."""

from pydantic import PositiveFloat, PositiveInt

from .config import Share, TrainConfig


class DenoisingTraining(TrainConfig):
    control_boost: PositiveFloat = 1
    pure_noise: Share
    motion: Share = 0
    """Of a grid's loss, the share of the weight that goes to cells by how far they moved."""


class BidirectionalTraining(DenoisingTraining):
    curriculum: bool
    lora_rank: PositiveInt | None = None
    """Of the adapters that this stage adds to a frozen backbone, and that all three train."""


class CausalTraining(DenoisingTraining):
    paired: bool
    context_noise: Share
    damage: Share
    edges: Share
    changes: Share = 0
    faults: Share = 0
