"""Reads a .bk2 movie: a zip with the state that it begins in and a line of buttons for each emulator frame."""

import zlib
from dataclasses import dataclass
from functools import cache
from io import BytesIO
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from ...episodes.errors import WanToFightError
from ...episodes.keys import PLAYERS
from ..libretro.machine import Pads
from .platforms import Platform, platform

_PARTS, _MOST_BYTES = ("Header.txt", "Input Log.txt", "Core.bin"), 128 << 20
_HEADER_BYTES = 4096


@dataclass(frozen=True)
class Movie:
    platform: Platform
    state: bytes
    frames: list[Pads]
    """The first is the blank frame with which stable-retro gets a picture of the state."""


def read_movie(path: Path) -> Movie:
    try:
        with ZipFile(path) as archive:
            if sum(archive.getinfo(name).file_size for name in _PARTS) > _MOST_BYTES:
                raise WanToFightError(f"{path} is over the limit of {_MOST_BYTES >> 20} MB unpacked.")
            header, log, state = map(archive.read, _PARTS)
    except (BadZipFile, KeyError, zlib.error, EOFError, RuntimeError) as error:
        raise WanToFightError(
            f"{path} is not a whole stable-retro movie with a saved state: {error}. Record it again."
        ) from None
    fields = dict(line.partition(" ")[::2] for line in header[:_HEADER_BYTES].decode(errors="replace").splitlines())
    if fields.get("MovieVersion") != "Retro":
        raise WanToFightError(f"{path} is not from stable-retro. Another emulator's movie does not replay on its core.")
    console = platform(fields.get("Platform", ""), path)

    @cache
    def held(line: str) -> Pads:
        """A line reads |console's buttons|pad 1|pad 2|, with a dot for each button that is up."""
        if len(pads := line.split("|")[2:-1]) != PLAYERS:
            raise WanToFightError(f"{path} has the keys of {len(pads)} players. Record it with `players=2`.")
        return [{console.letters[letter] for letter in pad if letter in console.letters} for pad in pads]

    lines = (line.decode(errors="replace").rstrip() for line in BytesIO(log) if line.startswith(b"|"))
    return Movie(console, state, list(map(held, lines)))
