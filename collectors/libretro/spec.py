"""A game file for a libretro core. See docs/games.md."""

from collections.abc import Iterator, Mapping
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
from ...episodes.game import Box
from ...episodes.keys import Key, KeyName
from ...episodes.stored import Config
from .files import locate, locate_core
from .machine import Button
from .ram import Condition, Memory, Pin, RamLayout, RamValue

ButtonName = Annotated[Button, BeforeValidator(lambda name: str(name).upper())]
_LOWER = BeforeValidator(lambda name: str(name).lower())
Rows = Annotated[int, Field(ge=0, le=3600)]
_Held = Annotated[frozenset[ButtonName], PlainSerializer(sorted, return_type=list[str])]
"""Written in order, since the game's version is a hash of it."""
USUAL_BUTTONS: dict[Key, Button] = dict(zip(Key, ("UP", "LEFT", "DOWN", "RIGHT", "B", "A", "Y", "X"), strict=True))


class Press(Config):
    """Buttons that the pads hold for some emulator frames."""

    frames: Annotated[int, Field(gt=0, le=36000)]
    hold: _Held = frozenset()
    hold_p2: _Held = frozenset()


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

    players: tuple[str, str] = ("p1", "p2")
    state: str | None = None
    """None is where `boot` ends."""
    presses: tuple[Press, ...] = ()
    """They lead on from there, as through a menu of characters."""
    replaced: dict[str, str | None] = Field(default_factory=dict)
    """The `portraits` that saving it replaced, and that removing it brings back."""

    @model_validator(mode="after")
    def _players_differ(self) -> Self:
        if self.players[0] == self.players[1]:
            raise ValueError("the two players need different names")
        return self


def _coordinate(value: object) -> object:
    """Chosen here, so that a fault is reported once and not for each side of the union."""
    return RamValue.model_validate(value) if isinstance(value, Mapping) else value


class Position(Config):
    """Of a box's corner on the screen. A plain number is for a player who never moves along that axis."""

    left: Annotated[RamValue | float, BeforeValidator(_coordinate)]
    top: Annotated[RamValue | float, BeforeValidator(_coordinate)]

    def corner(self, layout: RamLayout, memory: Memory) -> tuple[float, float]:
        left, top = (
            edge.read(layout, memory) if isinstance(edge, RamValue) else edge for edge in (self.left, self.top)
        )
        return left, top


class OtherPosition(Position):
    """Where the pad controls another sprite for a time, as in a team."""

    when: Condition


class PlayerSpec(Position):
    size: tuple[PositiveInt, PositiveInt]
    health: RamValue | None = None
    instead: tuple[OtherPosition, ...] = ()

    def box(self, layout: RamLayout, memory: Memory) -> Box:
        position = next((other for other in self.instead if other.when.holds(layout, memory)), self)
        left, top = position.corner(layout, memory)
        return left, top, left + self.size[0], top + self.size[1]

    def values(self) -> Iterator[RamValue]:
        others = (value for other in self.instead for value in (other.when, other.left, other.top))
        return (value for value in (self.left, self.top, self.health, *others) if isinstance(value, RamValue))


class LibretroSpec(Config):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    format: Annotated[int, Field(ge=1, le=1)] = 1
    name: str
    backend: Annotated[Literal["libretro", "retroarch"], _LOWER] = "libretro"
    pads: Annotated[Literal["auto", "vgamepad", "xtest"], _LOWER] = "auto"
    core: str
    rom: str
    bios: str | None = None
    equal_cores: dict[str, str] = Field(default_factory=dict)
    """For the hash of a build of the core, that of the build which it replays alike and stands for."""
    options: dict[str, str] = Field(default_factory=dict)
    controller: str | None = None
    """The core's name for the kind of pad in both ports."""
    junk: tuple[Span, ...] = ()
    frame_skip: Annotated[int, Field(ge=1, le=8)] = 2
    lag: NonNegativeInt = 0
    """A game whose file leaves it out measures it."""
    display: Size | None = None
    overhead: bool = False
    buttons: Annotated[dict[KeyName, ButtonName], Field(min_length=1)] = USUAL_BUTTONS
    forbidden: Forbidden = Forbidden()
    boot: Annotated[tuple[Press, ...], Field(min_length=1)] = (Press(frames=30),)
    starts: tuple[SavedStart, ...] = ()
    portraits: dict[str, str] = Field(default_factory=dict)
    cross: tuple[Hold, ...] = ()
    warm_up: Rows = 30
    ram: RamLayout = RamLayout()
    players: tuple[PlayerSpec, PlayerSpec] | None = None
    pins: tuple[Pin, ...] = ()
    in_fight: tuple[Condition, ...] = ()
    round_over: tuple[tuple[Condition, ...], ...] = ()
    ko_rows: Rows = 0

    @classmethod
    def parse(cls, document: Mapping[str, object], path: Path) -> Self:
        try:
            return cls.model_validate({"name": path.stem, **document})
        except ValidationError as error:
            raise WanToFightError(f"{path}: {explain(error)}.") from None

    def offsets(self) -> list[int]:
        """Every byte that telemetry reads."""
        values = [value for player in self.players or () for value in player.values()]
        values += [*self.in_fight, *(condition for group in self.round_over for condition in group)]
        return sorted({offset for value in values for offset in value.offsets(self.ram)})

    def unmet(self, memory: Memory) -> list[str]:
        """What is read for each condition of `in_fight` that does not hold."""
        return [test.explain(self.ram, memory) for test in self.in_fight if not test.holds(self.ram, memory)]

    def files(self, folder: Path) -> list[Path]:
        """Everything that the game file names."""
        named = [self.rom, self.bios, *(start.state for start in self.starts), *self.portraits.values()]
        return [locate_core(self.core, folder), *(locate(reference, folder) for reference in named if reference)]
