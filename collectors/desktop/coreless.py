"""A game that has no libretro core. Nothing can step it, but people can be recorded playing it in its own window."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Literal, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import ConfigDict, Field, ValidationError, model_validator

from ...episodes.errors import WanToFightError, explain
from ...episodes.frames import Frames, Size
from ...episodes.game import Game, GameInfo, Telemetry
from ...episodes.keys import FPS, PLAYERS
from ...episodes.stored import Config
from .keyboard import Keyboard

_BACKEND = "window"


class CorelessSpec(Config):
    """Its game file. See docs/data.md."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    format: Annotated[int, Field(ge=1, le=1)] = 1
    backend: Literal["window"]
    name: str
    size: Size
    characters: Annotated[tuple[str, ...], Field(min_length=PLAYERS)]
    keyboard: Keyboard | None = None

    @model_validator(mode="after")
    def _characters_differ(self) -> Self:
        if len(set(self.characters)) < len(self.characters):
            raise ValueError("each of the characters needs a name of its own")
        return self

    @classmethod
    def parse(cls, document: Mapping[str, object], path: Path) -> Self | None:
        """None for any other kind of game file."""
        if str(document.get("backend")).lower() != _BACKEND:
            return None
        try:
            return cls.model_validate({"name": path.stem, **document, "backend": _BACKEND})
        except ValidationError as error:
            raise WanToFightError(f"{path}: {explain(error)}.") from None

    def refuse(self) -> NoReturn:
        raise WanToFightError(
            f"{self.name} has no core, so it cannot be stepped, and this needs that. It can only be recorded, with "
            "`wantofight record --window TITLE`. To train an engine, give it a game file that names a libretro core."
        )


class CorelessGame(Game):
    """It knows what a recording stores: the game's name, its size and its characters."""

    matchups = 0

    def __init__(self, spec: CorelessSpec) -> None:
        self._spec, self.info, self.size = spec, GameInfo(name=spec.name, fps=FPS), spec.size

    @property
    def portraits(self) -> dict[str, Frames]:
        """Empty, since a recording stores only the names."""
        return {name: np.zeros((0, 0, 3), np.uint8) for name in self._spec.characters}

    @property
    def telemetry(self) -> Telemetry:
        return Telemetry((), False)

    def reset(self, seed: int = 0, *, state: bytes | None = None, characters: Sequence[str] | None = None) -> NoReturn:
        self._spec.refuse()

    def step(self, keys: ArrayLike) -> NoReturn:
        self._spec.refuse()

    def save_state(self) -> NoReturn:
        self._spec.refuse()
