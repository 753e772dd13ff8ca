"""The trained opponent as it plays: one ONNX graph, and no PyTorch. docs/formats.md gives its inputs and outputs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from operator import call
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from ..episodes.errors import WanToFightError
from ..episodes.frames import Frames
from ..episodes.game import check_identities
from ..episodes.keys import Keys
from ..models.backends.onnx_runtime import open_session
from ..models.bundle import Bundle
from .additions import Addition
from .config import OpponentConfig

INPUTS, OUTPUTS = ["frame", "identities", "memory", "chance"], ["keys", "next_memory"]


class OpponentHeader(Addition):
    FOLDER: ClassVar[str] = "opponent"
    WEIGHTS: ClassVar[str] = "opponent.onnx"

    memory: int
    """How many numbers it carries from one chunk to the next."""
    training: OpponentConfig | None
    seed: int


@dataclass(frozen=True)
class Opponent:
    folder: Path
    header: OpponentHeader

    @classmethod
    def of(cls, bundle: Bundle) -> "Opponent | None":
        folder = OpponentHeader.folder_for(bundle)
        return None if folder is None else cls.open(folder, bundle)

    @classmethod
    def open(cls, folder: Path, bundle: Bundle) -> "Opponent":
        return cls(folder, OpponentHeader.open(folder, bundle))

    @property
    def graph(self) -> Path:
        return self.folder / self.header.WEIGHTS

    @property
    def memory(self) -> int:
        return self.header.memory

    @cached_property
    def session(self) -> Any:
        return open_session(self.graph)

    def seat(self, own: str, other: str, seed: int = 0) -> "Seat":
        """For one match, in which it plays the identity `own`."""
        check_identities([own, other], self.header.identities)
        return Seat(self, [self.header.identities.index(name) for name in (own, other)], seed)


class Seat:
    def __init__(self, opponent: Opponent, identities: list[int], seed: int) -> None:
        self._opponent, self._identities = opponent, np.array(identities, np.int32)
        self._memory, self._random = np.zeros(opponent.memory, np.float32), np.random.default_rng(seed)

    def keys(self, frame: Frames, ask: Callable[[Callable[[], Any]], Any] = call) -> Keys:
        """From the latest frame [H, W, 3], its keys [8, 8] for the next chunk. `ask` may recall the answer."""
        width, height = self._opponent.header.size
        if frame.shape != (height, width, 3) or frame.dtype != np.uint8:
            raise WanToFightError(
                f"The opponent sees {width}x{height} uint8 RGB, and this frame is {frame.dtype} {list(frame.shape)}."
            )
        inputs = frame, self._identities, self._memory, self._random.random(1, np.float32)
        keys, self._memory = ask(lambda: self._opponent.session.run(OUTPUTS, dict(zip(INPUTS, inputs, strict=True))))
        return np.asarray(keys)
