"""What the page and the server say over the WebSocket: JSON messages in, and frames with a JSON header out."""

import struct
from collections.abc import Sequence
from io import BytesIO
from typing import Annotated, Literal

from PIL import Image
from pydantic import ConfigDict, Field, NonNegativeInt, TypeAdapter

from ..episodes.frames import Frames
from ..episodes.keys import PLAYERS, Key
from ..episodes.stored import Config
from .computer import Difficulty
from .rollback import Chunks
from .screens import Mode

Seat = Literal["human", "bot", "policy"]
"""Who holds a player's keys. `bot` is a program at the page's end, such as a test."""
MESSAGE_BYTES = 1024
_LOSSLESS_PIXELS = 256 * 256
_LENGTH = struct.Struct(">I")


class _Message(Config):
    model_config = ConfigDict(strict=True)


class Begin(_Message):
    type: Literal["begin"] = "begin"
    start: NonNegativeInt
    seats: tuple[Seat, Seat]
    difficulty: Difficulty = "hard"
    demo: bool = False
    """The opening fight, which is not kept for saving."""
    beside: bool = False
    chunks: Chunks = "auto"
    setup: str | None = None
    """Asks for the console of the set-up page, under a name that no other match has."""
    cast: str | None = None
    """The `id` of the cast from which the page took `start`."""
    serial: NonNegativeInt = 0
    """Comes back with each frame, so that the page can tell this match's from those of the one before."""


class End(_Message):
    type: Literal["end"] = "end"


class Beside(_Message):
    """Asks for the real game too, from the frame that is on screen."""

    type: Literal["beside"] = "beside"


class KeyEvent(_Message):
    type: Literal["key"] = "key"
    player: Annotated[int, Field(ge=0, lt=PLAYERS)]
    key: Annotated[int, Field(ge=0, lt=len(Key))]
    down: bool
    number: NonNegativeInt


class Pause(_Message):
    type: Literal["pause"] = "pause"
    paused: bool


class Seen(_Message):
    """One for each frame received."""

    type: Literal["seen"] = "seen"


Message = Begin | End | Beside | KeyEvent | Pause | Seen
MESSAGE: TypeAdapter[Message] = TypeAdapter(Annotated[Message, Field(discriminator="type")])


class Reading(Config):
    """What the reward reader sees in a chunk's last frame."""

    frame: int
    health: list[float]
    time_up: bool


class FrameHeader(Config):
    match: str
    serial: int
    frame: int
    mode: Mode
    over: bool
    """Whether the match ends with this frame."""
    held: list[list[bool]]
    """The row that produced this frame."""
    events: list[int]
    """The numbers of the key events that this frame is the first to follow."""
    standing: Reading | None
    """The latest, since a page that falls behind is not sent every frame."""
    sizes: list[int]
    """The bytes of each picture. If there are two, the real game's is the first."""


def encode_picture(picture: Frames, lossless: bool = False) -> bytes:
    """PNG, or JPEG for a large one."""
    small = picture.shape[0] * picture.shape[1] <= _LOSSLESS_PIXELS
    Image.fromarray(picture).save(
        file := BytesIO(), "PNG" if small or lossless else "JPEG", compress_level=1, quality=95
    )
    return file.getvalue()


def pack_frame(header: FrameHeader, pictures: Sequence[bytes]) -> bytes:
    text = header.model_dump_json().encode()
    return b"".join([_LENGTH.pack(len(text)), text, *pictures])


def unpack_frame(message: bytes) -> tuple[FrameHeader, list[bytes]]:
    end = _LENGTH.size + _LENGTH.unpack_from(message)[0]
    header, pictures = FrameHeader.model_validate_json(message[_LENGTH.size : end]), []
    for size in header.sizes:
        pictures.append(message[end : end + size])
        end += size
    return header, pictures
