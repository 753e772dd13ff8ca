"""Writes frames to .mp4, .gif or .npy one at a time, and draws held keys and captions on them."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np
from PIL import GifImagePlugin, Image, ImageDraw

from .episode import Episode
from .errors import WanToFightError, is_disk_full
from .frames import Frames, size_of
from .keys import FPS, ROW, Keys, pack_rows, unpack_rows
from .stored import atomic

_STRIP = 16
_KEY_LABELS = ("^", "<", "v", ">", "p", "k", "P", "K")
_DARK, _DIM, _BRIGHT = (16, 16, 24), (96, 96, 112), (255, 224, 128)
_VIEW_WIDTH = 256
_READ_FRAMES = 128
_CLEAR = 255
"""The entry of a GIF's palette that is transparent."""


def write_video(path: Path, frames: Iterable[Frames], count: int, rate: int = FPS) -> None:
    """Write `count` frames [H, W, 3], at `rate` a second. Only .npy is lossless."""
    suffix = path.suffix.lower()
    if suffix not in (".mp4", ".gif", ".npy"):
        raise WanToFightError(f"Cannot write {path}: its name must end in .mp4, .gif or .npy.")
    rest = iter(frames)
    first = next(rest)
    pictures = chain([first], rest)
    with atomic(path) as partial, partial.open("wb") as file:
        if suffix == ".npy":
            np.lib.format.write_array_header_1_0(
                file, {"descr": "|u1", "fortran_order": False, "shape": (count, *first.shape)}
            )
            file.writelines(picture.tobytes() for picture in pictures)
        elif suffix == ".gif":
            _write_gif(file, pictures, rate)
        else:
            try:
                _write_mp4(file, pictures, first, rate)
            except av.FFmpegError as error:
                if is_disk_full(error):
                    raise
                raise WanToFightError(f"Cannot write {path} as H.264: {error.strerror}.") from None


def _write_gif(file: BinaryIO, frames: Iterator[Frames], rate: int) -> None:
    """A frame at a time, since Pillow's `save` keeps them all until the last."""
    before = None
    # A GIF counts in hundredths of a second, so at 30 a second three frames take 30, 30 and 40 ms.
    for number, frame in enumerate(frames):
        duration = 10 * (100 * (number + 1) // rate - 100 * number // rate)
        image = Image.fromarray(frame).quantize(_CLEAR)
        image.putpalette(bytes(image.getpalette() or ()).ljust(3 * 256, b"\0"))
        if before is None:
            file.writelines(GifImagePlugin.getheader(image.copy(), info={"loop": 0})[0])
        else:
            # What has not changed shows through from the frame before, which keeps the file small.
            image.paste(_CLEAR, mask=Image.fromarray((frame == before).all(axis=2)))
        blocks = GifImagePlugin.getdata(
            image, duration=duration, disposal=1, include_color_table=True, transparency=_CLEAR
        )
        file.writelines(blocks)
        # Pillow keeps this list in a class, which only the garbage collector frees.
        blocks.clear()
        before = frame.copy()
    file.write(b";")


def _write_mp4(file: BinaryIO, frames: Iterator[Frames], first: Frames, rate: int) -> None:
    with av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate=rate, options={"crf": "14", "preset": "veryfast"})
        # Browsers play only 4:2:0, which needs even sides.
        stream.width, stream.height = (side + side % 2 for side in size_of(first))
        stream.pix_fmt = "yuv420p"
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())


def enlarge(frame: Frames) -> Frames:
    """By a whole factor, to a size that can be watched."""
    scale = -(-_VIEW_WIDTH // frame.shape[1])
    return frame.repeat(scale, axis=1).repeat(scale, axis=0)


def _annotate(frame: Frames, caption: str, keys: Keys) -> Frames:
    """The frame, enlarged if small, between a caption and the `keys` [players, 8] that produced it."""
    frame = enlarge(frame)
    above, below = _strips(frame.shape[1], caption, pack_rows(keys))
    return np.concatenate([above, frame, below])


@lru_cache(maxsize=256)
def _strips(width: int, caption: str, keys: bytes) -> list[Frames]:
    image = Image.new("RGB", (width, 2 * _STRIP), _DARK)
    draw = ImageDraw.Draw(image)
    draw.text((4, 2), caption, fill=_BRIGHT)
    for player, row in enumerate(unpack_rows(keys)[0]):
        left, top = 4 + player * width // 2, _STRIP + 2
        draw.text((left, top), f"P{player + 1}", fill=_BRIGHT)
        for index, (label, held) in enumerate(zip(_KEY_LABELS, row, strict=True)):
            x = left + 18 + 12 * index
            draw.rectangle((x, top, x + 10, top + 12), _BRIGHT if held else _DARK)
            draw.text((x + 2, top), label, fill=_DARK if held else _DIM)
    return np.split(np.asarray(image), 2)


def write_episode_video(path: Path, episode: Episode) -> None:
    header, keys = episode.header, episode.keys()
    caption = " v ".join(f"{name} ({source})" for name, source in zip(header.identities, header.sources, strict=True))
    parts = (
        episode.frames(first, min(first + _READ_FRAMES, header.frames))
        for first in range(0, header.frames, _READ_FRAMES)
    )
    write_video(path, annotate_all(chain.from_iterable(parts), caption, keys), header.frames, header.game.rate)


def annotate_all(frames: Iterable[Frames], caption: str, keys: Keys) -> Iterator[Frames]:
    """T + 1 frames, each with the row of `keys` [T, players, 8] that produced it."""
    rows = chain([np.zeros(ROW, dtype=bool)], keys)
    return (_annotate(frame, caption, row) for frame, row in zip(frames, rows, strict=True))
