"""A libretro game's saved state. A core's own holds no picture, and running a frame to get one would move it on."""

import zlib
from dataclasses import dataclass

import numpy as np

from ...episodes.errors import WanToFightError
from ...episodes.frames import Frames, Size, size_of
from ...episodes.game import GameInfo
from ...episodes.stored import Config


class _Header(Config):
    size: Size
    names: tuple[str, ...]
    rows_after_ko: int | None


def _prefix(info: GameInfo) -> bytes:
    return f"wantofight-libretro-1 {info.core_hash} {info.rom_hash} ".encode()


@dataclass(frozen=True)
class State:
    core: bytes
    frame: Frames
    names: tuple[str, ...]
    rows_after_ko: int | None = None

    def pack(self, info: GameInfo) -> bytes:
        header = _Header(size=size_of(self.frame), names=self.names, rows_after_ko=self.rows_after_ko)
        body = b"".join([header.model_dump_json().encode(), b"\n", self.frame.tobytes(), self.core])
        return _prefix(info) + zlib.compress(body, 1)

    @classmethod
    def unpack(cls, data: bytes, info: GameInfo) -> "State":
        if not data.startswith(_prefix(info)):
            raise WanToFightError(
                f"That state was not saved by this core and ROM of {info.name}. If either has changed, put the "
                "old one back, or set the game up again in a new workspace."
            )
        try:
            text, _, body = zlib.decompress(data.removeprefix(_prefix(info))).partition(b"\n")
        except zlib.error as error:
            raise WanToFightError(f"That saved state of {info.name} is damaged: {error}.") from None
        header = _Header.model_validate_json(text)
        frame = np.ndarray((*header.size[::-1], 3), np.uint8, body)
        return cls(body[frame.size :], frame, header.names, header.rows_after_ko)
