"""Which traces to score on, and how."""

from typing import Literal

from pydantic import PositiveInt

from ..episodes.stored import Config
from ..training.config import ClipFrames


class SuiteConfig(Config):
    name: Literal["validation", "test"]
    traces: PositiveInt
    frames: ClipFrames


class EvaluationConfig(Config):
    teacher_steps: PositiveInt
    speed_frames: PositiveInt
    video_traces: PositiveInt
