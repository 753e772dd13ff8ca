"""What stable-retro's files leave unsaid about each console: its core, its RAM's address and its buttons' letters."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ...episodes.errors import WanToFightError
from ..libretro.machine import Button

_USUAL: Mapping[str, Button] = {
    "U": "UP", "D": "DOWN", "L": "LEFT", "R": "RIGHT", "S": "START", "s": "SELECT",
    "A": "A", "B": "B", "X": "X", "Y": "Y", "l": "L", "r": "R",
}  # fmt: skip
_SEGA: Mapping[str, Button] = {**_USUAL, "A": "Y", "C": "A", "M": "SELECT", "X": "L", "Y": "X", "Z": "R"}
_LENIENT = {"genesis_plus_gx_addr_error": "disabled", "genesis_plus_gx_force_dtack": "disabled"}


@dataclass(frozen=True)
class Platform:
    core: str
    ram_base: int
    letters: Mapping[str, Button]
    """The RetroPad button for each letter of a movie's input log."""
    is_68000: bool = False
    options: Mapping[str, str] = field(default_factory=dict)
    """Where stable-retro runs the core otherwise than by its defaults."""


PLATFORMS = {
    "Atari2600": Platform("stella", 0x80, _USUAL),
    "Nes": Platform("fceumm", 0, _USUAL),
    "Snes": Platform("snes9x", 0x7E0000, _USUAL),
    "Genesis": Platform("genesis_plus_gx", 0xFF0000, _SEGA, is_68000=True, options=_LENIENT),
    "Sms": Platform("genesis_plus_gx", 0xC000, _USUAL),
    "32x": Platform("picodrive", 0, _SEGA, is_68000=True),
    "Arcade": Platform("fbneo", 0, _SEGA, is_68000=True),
}
_IN_MOVIES = {"A26": "Atari2600", "NES": "Nes", "SNES": "Snes", "GEN": "Genesis", "FBNeo": "Arcade"}


def platform(name: str, source: object) -> Platform:
    if (known := PLATFORMS.get(_IN_MOVIES.get(name, name))) is None:
        raise WanToFightError(f"{source} is for the console {name!r}. Only {', '.join(PLATFORMS)} can be imported.")
    return known
