"""Which game to run, and how much of it to collect."""

from typing import Annotated

from pydantic import Field, PositiveFloat, PositiveInt

from ..episodes.frames import Size
from ..episodes.header import CURRICULUM, Curriculum
from ..episodes.stored import Config
from .arena.game import ArenaStage

_EVERY_LESSON = Field(min_length=len(CURRICULUM))


class GameConfig(Config):
    name: str
    size: Size
    stage: ArenaStage


class RecordingConfig(Config):
    minutes: PositiveFloat
    episode_frames: PositiveInt


class PlaybackConfig(Config):
    minutes: Annotated[dict[Curriculum, PositiveFloat], _EVERY_LESSON]
    episode_frames: Annotated[dict[Curriculum, PositiveInt], _EVERY_LESSON]
    steering: Annotated[float, Field(ge=0, le=1)]
    exploring: Annotated[float, Field(ge=0, le=1)] = 0
    lunging: Annotated[float, Field(ge=0, le=1)] = 0
