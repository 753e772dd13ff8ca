"""Takes a ROM as people keep it, in an archive or behind a copier's header, and refuses one that cannot be the game."""

import gzip
import zlib
from collections.abc import Collection
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from zipfile import BadZipFile, ZipFile

from ...episodes.errors import WanToFightError

_MOST_BYTES, _COPIER_HEADER, _SMD_BLOCK = 128 << 20, 512, 16 << 10
_UNREAD_ARCHIVES = {b"7z\xbc\xaf\x27\x1c": "7z", b"Rar!\x1a\x07": "rar"}
_CONSOLES = {"nes": "NES", "md": "Mega Drive", "sms": "Master System", "sfc": "Super NES", "gb": "Game Boy"}
"""By the extension that every core for that console lists."""
_OTHER_NAMES = {"md": ("bin", "gen", "32x"), "sms": ("gg", "sg"), "sfc": ("smc",), "gb": ("gbc",)}


class Cartridge(NamedTuple):
    name: str
    """A core may tell the console by its extension."""
    data: bytes


def read_cartridge(path: Path, core: str, extensions: Collection[str]) -> Cartridge:
    """What to give the `core`, which takes files with those `extensions`. One that reads archives gets the archive."""
    name, data = unpacked(path, extensions)
    extension = PurePosixPath(name).suffix[1:].lower()
    if "zip" in extensions or extension in ("cue", "ccd", "chd", "iso", "m3u"):
        return Cartridge(name, data)
    body = without_header(data)
    if (console := console_of(body)) is None:
        if _is_no_cartridge(body, extension, extensions):
            raise WanToFightError(f"{path} is cut short, or is no ROM that {core} plays. Check the file and the core.")
        return Cartridge(name, body if "a26" in extensions else data)
    if console not in extensions:
        raise WanToFightError(f"{path} is a ROM for the {_CONSOLES[console]}, which {core} does not play.")
    if _is_cut(console, body):
        raise WanToFightError(f"{path} is cut short, at {len(data)} bytes. Get a whole copy.")
    return Cartridge(name if extension in (console, *_OTHER_NAMES.get(console, ())) else f"{name}.{console}", body)


def unpacked(path: Path, extensions: Collection[str] = ()) -> Cartridge:
    """The file itself, or from a zip or gzip archive the one ROM, unless `extensions` has that kind of archive."""
    data = path.read_bytes()
    for magic, kind in _UNREAD_ARCHIVES.items():
        if data.startswith(magic) and kind not in extensions:
            raise WanToFightError(f"{path} is a {kind} archive. Unpack it, and give the ROM that it holds.")
    try:
        if data.startswith(b"PK\x03\x04") and "zip" not in extensions:
            with ZipFile(path) as archive, archive.open(name := _member(path, archive, extensions)) as file:
                name, data = PurePosixPath(name.replace("\\", "/").replace(":", "/")).name, file.read(_MOST_BYTES + 1)
        elif data.startswith(b"\x1f\x8b\x08"):
            with gzip.open(path) as file:
                name, data = path.stem, file.read(_MOST_BYTES + 1)
        else:
            return Cartridge(path.name, data)
    # A password, or an unknown method of compression, is a RuntimeError.
    except (BadZipFile, OSError, EOFError, zlib.error, RuntimeError) as error:
        raise WanToFightError(f"The archive {path} cannot be read: {error}. Get a whole copy, or unpack it.") from None
    if len(data) > _MOST_BYTES:
        raise WanToFightError(f"The archive {path} is over the limit of {_MOST_BYTES >> 20} MB unpacked.")
    return Cartridge(name, data)


def without_header(data: bytes) -> bytes:
    """A Super Magic Drive copier also kept each block's odd bytes apart from its even ones."""
    if len(data) % 1024 != _COPIER_HEADER or len(data) < 2048 or console_of(data) in ("nes", "md"):
        return data
    body = bytearray(data[_COPIER_HEADER:])
    if data[8:10] == b"\xaa\xbb" and not len(body) % _SMD_BLOCK:
        mixed = bytearray(len(body))
        for at in range(0, len(body), _SMD_BLOCK):
            middle, end = at + _SMD_BLOCK // 2, at + _SMD_BLOCK
            mixed[at + 1 : end : 2], mixed[at:end:2] = body[at:middle], body[middle:end]
        if b"SEGA" in mixed[0x100:0x110]:
            return bytes(mixed)
    return bytes(body)


def _member(path: Path, archive: ZipFile, extensions: Collection[str]) -> str:
    files = [one for one in archive.infolist() if not one.is_dir() and not one.filename.startswith("__MACOSX/")]
    names = [one.filename for one in files if PurePosixPath(one.filename).stem.lower() != "readme"]
    listed = [name for name in names if PurePosixPath(name).suffix[1:].lower() in extensions]
    if len(roms := listed or [name for name in names if not name.lower().endswith((".txt", ".nfo"))]) != 1:
        held = ", ".join(names[:5]) or "nothing"
        raise WanToFightError(f"The archive {path} does not hold exactly one ROM: {held}. Unpack it, and give one.")
    return roms[0]


def console_of(body: bytes) -> str | None:
    """By the mark that the console's cartridges carry. An Atari 2600's carry none."""
    marks = {
        "nes": body.startswith(b"NES\x1a"),
        "md": b"SEGA" in body[0x100:0x110],
        "sms": body[0x7FF0:0x7FF8] == b"TMR SEGA",
        "gb": body[0x104:0x10A] == b"\xce\xed\x66\x66\xcc\x0d",
        "sfc": any(_has_snes_header(body[at : at + 0x40]) for at in (0x7FC0, 0xFFC0)),
    }
    return next((console for console, is_there in marks.items() if is_there), None)


def _has_snes_header(header: bytes) -> bool:
    """Its map mode, and a checksum beside its complement."""
    sums = len(header) == 0x40 and header[0x1C] ^ header[0x1E] == header[0x1D] ^ header[0x1F] == 0xFF
    return sums and header[0x15] & 0xE0 == 0x20


def _is_cut(console: str, data: bytes) -> bool:
    if console == "nes":
        return len(data) < 16 or len(data) < 16 + (data[4] << 14) + (data[5] << 13)
    # Headers often state a size that is wrong, so a ROM of whole banks is believed, and so is one with no checksum.
    if console == "md":
        is_short = len(data) + 4096 < int.from_bytes(data[0x1A4:0x1A8], "big")
        total = (sum(data[0x200::2]) << 8) + sum(data[0x201::2]) & 0xFFFF
        return is_short and bool(len(data) % 0x8000) and int.from_bytes(data[0x18E:0x190], "big") not in (0, total)
    return console == "sfc" and bool(len(data) % 0x8000)


def _is_no_cartridge(body: bytes, extension: str, extensions: Collection[str]) -> bool:
    """For a file with no mark."""
    if "a26" in extensions:
        # Whole banks; the loads of a Supercharger tape; and Pitfall II, with its display data.
        return not body or bool(len(body) % 1024 and len(body) % 8448 and len(body) not in (10495, 10496))
    if "md" in extensions and extension in ("md", *_OTHER_NAMES["md"]):
        first_instruction = int.from_bytes(body[5:8], "big")
        return bool(first_instruction % 2) or not 8 <= first_instruction < len(body)
    return False
