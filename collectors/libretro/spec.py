"""A game file for the libretro back end. See docs/games.md."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from ...episodes.errors import WanToFightError
from ...episodes.keys import KEY_NAMES
from ...episodes.stored import Config
from .core import Button


class RamValue(Config):
    """One byte of system RAM, times `scale`, plus `offset`."""

    address: NonNegativeInt
    bcd: bool = False
    scale: float = 1
    offset: float = 0

    def read(self, ram: NDArray[np.uint8]) -> float:
        if self.address >= len(ram):
            raise WanToFightError(f"The game file reads address {self.address}, but the RAM has {len(ram)} bytes.")
        byte = int(ram[self.address])
        return (10 * (byte >> 4) + (byte & 15) if self.bcd else byte) * self.scale + self.offset


class RamEquals(Config):
    address: NonNegativeInt
    equals: Annotated[int, Field(ge=0, le=255)]

    def holds(self, ram: NDArray[np.uint8]) -> bool:
        return RamValue(address=self.address).read(ram) == self.equals


class Press(Config):
    """Buttons that pad 1 holds for some emulator frames."""

    frames: PositiveInt
    hold: frozenset[Button] = frozenset()


class PlayerSpec(Config):
    name: str
    left: RamValue
    top: RamValue
    size: tuple[PositiveInt, PositiveInt]
    health: RamValue | None = None


class LibretroSpec(Config):
    format: Literal[1]
    name: str
    backend: Literal["libretro"]
    core: str
    rom: str
    options: dict[str, str] = Field(default_factory=dict)
    frame_skip: PositiveInt
    overhead: bool = False
    buttons: dict[str, Button]
    boot: Annotated[tuple[Press, ...], Field(min_length=1)]
    warm_up: NonNegativeInt
    players: tuple[PlayerSpec, PlayerSpec]
    round_over: tuple[tuple[RamEquals, ...], ...] = ()

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        if unknown := sorted(set(self.buttons) - set(KEY_NAMES)):
            raise ValueError(f"buttons has the unknown key {unknown[0]}; the keys are {', '.join(KEY_NAMES)}")
        if self.players[0].name == self.players[1].name:
            raise ValueError("the two players need different names")
        return self


def locate(reference: str, folder: Path) -> Path:
    """A path relative to the game file's `folder`, or `package:NAME/PATH` inside an installed Python package."""
    if reference.startswith("package:"):
        package, _, inside = reference.removeprefix("package:").partition("/")
        found = find_spec(package)
        if found is None or found.origin is None:
            raise WanToFightError(
                f"The game needs the package {package}. For Boxing, run `pip install '.[boxing]'` in the checkout."
            )
        path = Path(found.origin).parent / inside
    else:
        path = folder / Path(reference).expanduser()
    if not path.is_file():
        raise WanToFightError(f"{path} is missing. Correct `core` or `rom` in the game file.")
    return path.resolve()
