"""Reads each player's health, and whether time is up, from the few pixels of a frame that show them. NumPy runs it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load

from ..episodes.errors import WanToFightError
from ..episodes.frames import Frames
from ..episodes.game import Telemetry
from ..episodes.keys import PLAYERS
from ..models.bundle import Bundle
from .additions import Addition

PIXEL_SCALE = 64
HEALTHS = "levels"
"""The stored name of the values of health that a reader tells apart."""


class Standing(NamedTuple):
    health: NDArray[np.float32]
    """[..., players], from 1 to 0."""
    time_up: NDArray[np.bool_]

    @classmethod
    def of(cls, telemetry: Telemetry) -> "Standing":
        """Time is up if the round is decided and nobody is knocked out."""
        health = [fighter.health for fighter in telemetry.players if fighter.health is not None]
        if len(health) != PLAYERS:
            raise WanToFightError(
                "This game's telemetry has no health, and rewards are made of that. Add it to the game file, by hand "
                "or with `wantofight discover`."
            )
        is_decided = telemetry.round_over or telemetry.clock == 0
        return cls(np.array(health, np.float32), np.array(is_decided and min(health) > 0))

    @property
    def over(self) -> NDArray[np.bool_]:
        return np.asarray(self.time_up | (self.health.min(axis=-1) <= 0))


class ReaderHeader(Addition):
    FOLDER: ClassVar[str] = "rewards"
    WEIGHTS: ClassVar[str] = "reader.safetensors"

    format: int = 2
    round_frames: int | None = None
    """After how many frames the real game's clock ends a round, if it has one."""
    throws: bool
    overhead: bool
    """As the game has them. A scripted bot needs these two to play inside the engine."""
    errors: dict[str, dict[str, int | float | None]] = {}  # noqa: RUF012 - pydantic copies it
    """By kind of frame, and then by measure."""


@dataclass(frozen=True)
class RewardReader:
    header: ReaderHeader
    weights: dict[str, NDArray[Any]]

    @classmethod
    def of(cls, bundle: Bundle) -> "RewardReader":
        if (folder := ReaderHeader.folder_for(bundle)) is None:
            raise WanToFightError(
                f"The engine {bundle.folder} has no reward reader. Make one with `wantofight run --until rewards` in "
                "its workspace, or with `wantofight equip --until rewards`."
            )
        return cls.open(folder, bundle)

    @classmethod
    def open(cls, folder: Path, bundle: Bundle) -> "RewardReader":
        header = ReaderHeader.open(folder, bundle)
        return cls(header, load((folder / header.WEIGHTS).read_bytes()))

    def read(self, frames: Frames) -> Standing:
        """Of frames [B, H, W, 3]."""
        return self.read_pixels(frames[:, self.weights["rows"], self.weights["columns"]])

    def read_pixels(self, pixels: Frames) -> Standing:
        """Of its own pixels [B, labels, n, 3]. A health is one that the game has shown, so it never jitters."""
        weights = self.weights
        x = ((pixels - weights["mean"]).reshape(*pixels.shape[:2], -1) / PIXEL_SCALE).swapaxes(0, 1)
        x = np.maximum(x @ weights["hidden"] + weights["hidden_bias"], 0)
        classes = (x @ weights["head"] + weights["head_bias"]).argmax(axis=-1).T
        health = weights[HEALTHS][classes[:, 1:]]
        return Standing(health, (classes[:, 0] == 1) & (health.min(axis=-1) > 0))
