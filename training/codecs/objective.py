"""What every kind of codec's objective has, and what its recipe is given."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from torch import Tensor

from ...episodes.episode import Episode
from ...models.codecs.interface import VideoCodec
from ..config import CodecTraining, DecoderTraining
from ..loop import Log, train
from ..objective import Inputs, Objective, Update
from ..optimizers import Optimizer
from ..rng import BatchRng
from ..strategy import Strategy

Codec = TypeVar("Codec", bound=VideoCodec)
Source = TypeVar("Source")


class CodecObjective(Objective[Inputs], Generic[Codec, Source, Inputs]):
    """The codec stage trains all of `codec`, and the decoder stage only its decoder."""

    def __init__(
        self,
        codec: Codec,
        data: Source,
        config: CodecTraining | DecoderTraining,
        seed: int,
        strategy: Strategy | None = None,
    ) -> None:
        strategy, self.whole = strategy or Strategy(), isinstance(config, CodecTraining)
        self.codec, self.data, self.config = strategy.move(codec), data, config
        trained = codec if self.whole else strategy.place(codec.decoder)
        super().__init__("codec" if self.whole else "decoder", trained, config, seed)
        self.optimizers = {"loss": Optimizer(trained, config)}

    @abstractmethod
    def loss(self, inputs: Inputs, rng: BatchRng) -> Tensor: ...

    def updates(self, step: int) -> Iterator[Update]:
        yield Update("loss", self.loss)


@dataclass(frozen=True)
class CodecRun:
    episodes: Sequence[Episode]
    identities: dict[str, Tensor]
    memory_gb: float
    """The most frames to hold at once."""
    seed: int
    strategy: Strategy
    checkpoints: Path
    log: Log
    sheet: Path
    """Where a picture of real frames beside redrawn ones may go."""

    def train(self, objective: Objective[Any]) -> None:
        train(objective, self.checkpoints, self.log, self.strategy)
