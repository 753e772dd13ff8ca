"""Reads a .bk2 movie: a zip with the state that it begins in and a line of buttons for each emulator frame."""

import zlib
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from ...episodes.errors import WanToFightError
from ...episodes.keys import PLAYERS
from ..libretro.machine import Pads
from .platforms import platform

_PARTS, _MOST_BYTES = ("Header.txt", "Input Log.txt", "Core.bin"), 256 << 20


@dataclass(frozen=True)
class Movie:
    state: bytes
    frames: list[Pads]
    """The first is the blank frame with which stable-retro gets a picture of the state."""


def read_movie(path: Path) -> Movie:
    try:
        with ZipFile(path) as archive:
            if sum(archive.getinfo(name).file_size for name in _PARTS) > _MOST_BYTES:
                raise WanToFightError(f"{path} is over the limit of {_MOST_BYTES >> 20} MB unpacked.")
            header, log, state = map(archive.read, _PARTS)
    except (BadZipFile, KeyError, zlib.error, EOFError) as error:
        raise WanToFightError(
            f"{path} is not a whole stable-retro movie with a saved state: {error}. Record it again."
        ) from None
    fields = dict(line.partition(" ")[::2] for line in header.decode(errors="replace").splitlines())
    if fields.get("MovieVersion") != "Retro":
        raise WanToFightError(f"{path} is not from stable-retro. Another emulator's movie does not replay on its core.")
    letters, frames = platform(fields.get("Platform", ""), path).letters, list[Pads]()
    # A line reads |console's buttons|pad 1|pad 2|, with a dot for each button that is up.
    for line in (line for line in log.decode(errors="replace").splitlines() if line.startswith("|")):
        if len(pads := line.split("|")[2:-1]) != PLAYERS:
            raise WanToFightError(f"{path} has the keys of {len(pads)} players. Record it with `players=2`.")
        frames.append([{letters[letter] for letter in pad if letter in letters} for pad in pads])
    return Movie(state, frames)
