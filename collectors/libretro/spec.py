"""A game file for a libretro core. See docs/games.md."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PlainSerializer,
    PositiveInt,
    ValidationError,
    model_validator,
)

from ...episodes.errors import WanToFightError, explain
from ...episodes.forbidden import Forbidden
from ...episodes.frames import Size
from ...episodes.keys import KeyName
from ...episodes.stored import Config
from .machine import Button
from .ram import Condition, Pin, RamLayout, RamValue

ButtonName = Annotated[Button, BeforeValidator(lambda name: str(name).upper())]
_LOWER = BeforeValidator(lambda name: str(name).lower())
Rows = Annotated[int, Field(ge=0, le=3600)]


class Press(Config):
    """Buttons that pad 1 holds for some emulator frames."""

    frames: Annotated[int, Field(gt=0, le=36000)]
    hold: Annotated[frozenset[ButtonName], PlainSerializer(sorted, return_type=list[str])] = frozenset()
    """Written in order, since the game's version is a hash of it."""


class Hold(Config):
    """Keys that the players hold for some rows."""

    rows: Rows
    p1: tuple[KeyName, ...] = ()
    p2: tuple[KeyName, ...] = ()


class Span(Config):
    """Of a core's saved state."""

    offset: NonNegativeInt
    bytes: PositiveInt


class SavedStart(Config):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    players: tuple[str, str]
    state: str | None = None
    """None is where `boot` ends."""

    @model_validator(mode="after")
    def _players_differ(self) -> Self:
        if self.players[0] == self.players[1]:
            raise ValueError("the two players need different names")
        return self


class PlayerSpec(Config):
    left: RamValue
    top: RamValue
    size: tuple[PositiveInt, PositiveInt]
    health: RamValue | None = None


class LibretroSpec(Config):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    format: Annotated[int, Field(ge=1, le=1)]
    name: str
    backend: Annotated[Literal["libretro", "retroarch"], _LOWER] = "libretro"
    pads: Annotated[Literal["auto", "vgamepad", "xtest"], _LOWER] = "auto"
    core: str
    rom: str
    bios: str | None = None
    equal_cores: dict[str, str] = Field(default_factory=dict)
    """For the hash of a build of the core, that of the build which it replays alike and stands for."""
    options: dict[str, str] = Field(default_factory=dict)
    junk: tuple[Span, ...] = ()
    frame_skip: Annotated[int, Field(ge=1, le=8)]
    lag: NonNegativeInt = 0
    display: Size | None = None
    overhead: bool = False
    buttons: Annotated[dict[KeyName, ButtonName], Field(min_length=1)]
    forbidden: Forbidden = Forbidden()
    boot: Annotated[tuple[Press, ...], Field(min_length=1)]
    starts: tuple[SavedStart, ...] = ()
    portraits: dict[str, str] = Field(default_factory=dict)
    cross: tuple[Hold, ...] = ()
    warm_up: Rows
    ram: RamLayout = RamLayout()
    players: tuple[PlayerSpec, PlayerSpec] | None = None
    pins: tuple[Pin, ...] = ()
    in_fight: tuple[Condition, ...] = ()
    round_over: tuple[tuple[Condition, ...], ...] = ()
    ko_rows: Rows = 0

    @classmethod
    def parse(cls, document: object, path: Path) -> Self:
        try:
            return cls.model_validate(document)
        except ValidationError as error:
            raise WanToFightError(f"{path}: {explain(error)}.") from None

    def offsets(self) -> list[int]:
        """Every byte of RAM that telemetry reads."""
        values = [value for player in self.players or () for value in (player.left, player.top, player.health) if value]
        values += [*self.in_fight, *(condition for group in self.round_over for condition in group)]
        return sorted({offset for value in values for offset in value.offsets(self.ram)})

    def files(self, folder: Path) -> list[Path]:
        """Everything that the game file names."""
        named = [self.core, self.rom, self.bios, *(start.state for start in self.starts), *self.portraits.values()]
        return [locate(reference, folder) for reference in named if reference is not None]


def locate(reference: str, folder: Path) -> Path:
    """A path relative to the game file's `folder`, or `package:NAME/PATH` inside an installed Python package."""
    if reference.startswith("package:"):
        package, _, inside = reference.removeprefix("package:").partition("/")
        found = find_spec(package) if package.isidentifier() else None
        if found is None or found.origin is None:
            raise WanToFightError(
                f"The game needs the package {package}. For Boxing, run `pip install '.[boxing]'` in the checkout."
            )
        path = Path(found.origin).parent / inside
    else:
        path = folder / Path(reference.replace("\\", "/")).expanduser()
    if not path.is_file():
        raise WanToFightError(
            f"{path} is missing. Correct the game file, or for a built-in game give its files with "
            "`wantofight init --game NAME --rom FILE --bios FILE --core FILE`."
        )
    return path.resolve()
