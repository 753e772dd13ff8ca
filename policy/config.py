"""The keyboard policy's size and training."""

from pydantic import PositiveFloat, PositiveInt

from ..episodes.stored import Config


class PolicyConfig(Config):
    window: PositiveInt
    width: PositiveInt
    steps: PositiveInt
    batch: PositiveInt
    rate: PositiveFloat
