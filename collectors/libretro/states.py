"""A libretro game's saved state. A core's own holds no picture, and running a frame to get one would move it on."""

import math
import struct
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from ...episodes.errors import WanToFightError
from ...episodes.frames import Frames, Size, size_of
from ...episodes.game import GameInfo
from ...episodes.stored import Config
from .machine import Button, Pads

_MAGIC, _MOST_BYTES = "wantofight-libretro-1", 64 << 20


class _Header(Config):
    size: Size
    names: tuple[str, ...]
    rows_after_ko: int | None
    pads: tuple[tuple[Button, ...], ...] = ()


def _prefix(info: GameInfo) -> bytes:
    return f"{_MAGIC} {info.core_hash} {info.rom_hash} ".encode()


@dataclass(frozen=True)
class State:
    core: bytes
    frame: Frames
    names: tuple[str, ...]
    rows_after_ko: int | None = None
    pads: Pads = ()
    """What was held in the frame before it."""

    def pack(self, info: GameInfo) -> bytes:
        pads = tuple(tuple(sorted(pad)) for pad in self.pads) if any(self.pads) else ()
        header = _Header(size=size_of(self.frame), names=self.names, rows_after_ko=self.rows_after_ko, pads=pads)
        text = header.model_dump_json(exclude_defaults=True)
        body = b"".join([text.encode(), b"\n", self.frame.tobytes(), self.core])
        return _prefix(info) + zlib.compress(body, 1)

    @staticmethod
    def is_packed(data: bytes) -> bool:
        return data.startswith(_MAGIC.encode())

    @classmethod
    def unpack(cls, data: bytes, info: GameInfo) -> "State":
        if not data.startswith(_prefix(info)):
            raise WanToFightError(
                f"That state was not saved by this core and ROM of {info.name}. If either has changed, put the "
                "old one back, or set the game up again in a new workspace."
            )
        try:
            text, _, body = _expand(data.removeprefix(_prefix(info))).partition(b"\n")
            header = _Header.model_validate_json(text)
            frame = np.frombuffer(body, np.uint8, 3 * math.prod(header.size)).reshape(*header.size[::-1], 3)
        except (zlib.error, ValueError) as error:
            cause = "its header is not valid" if isinstance(error, ValidationError) else error
            raise WanToFightError(f"That saved state of {info.name} is damaged: {cause}.") from None
        return cls(body[frame.size :], frame, header.names, header.rows_after_ko, header.pads)


def core_state(data: bytes, path: Path) -> bytes:
    """The core's own bytes, from a file that stable-retro or RetroArch saved, or from those bytes alone."""
    try:
        if data.startswith(b"\x1f\x8b"):
            data = _expand(data)
        if data.startswith(b"#RZIPv\x01#"):
            data = _unzip(data)
        if data.startswith(b"RASTATE"):
            data = _memory_block(data)
    except (ValueError, zlib.error, struct.error) as error:
        raise WanToFightError(f"The saved state {path} is damaged: {error}. Save it again.") from None
    if not data:
        raise WanToFightError(f"The saved state {path} is empty. Save it again.")
    return data


def _expand(data: bytes, room: int = _MOST_BYTES) -> bytes:
    """A zlib or gzip stream, which is told by its header."""
    stream = zlib.decompressobj(zlib.MAX_WBITS | 32)
    if len(whole := stream.decompress(data, room + 1)) > room:
        raise ValueError(f"it unpacks to over {_MOST_BYTES >> 20} MB")
    if not stream.eof:
        raise ValueError("it is cut short")
    return whole


def _unzip(data: bytes) -> bytes:
    """RetroArch's compression: a header of 20 bytes, then zlib streams that each follow their length."""
    at, whole = 20, bytearray()
    while at < len(data):
        (length,) = struct.unpack_from("<I", data, at)
        whole += _expand(data[at + 4 : at + 4 + length], _MOST_BYTES - len(whole))
        at += 4 + length
    return bytes(whole)


def _memory_block(data: bytes) -> bytes:
    """RetroArch's container: named blocks, each padded to 8 bytes."""
    at = 8
    while True:
        name, length = struct.unpack_from("<4sI", data, at)
        if name == b"MEM ":
            return data[at + 8 : at + 8 + length]
        at += 8 + -(-length // 8) * 8
