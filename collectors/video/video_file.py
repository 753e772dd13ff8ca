"""A video file as a player shows it: which picture, which way up, and when."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from av.video import VideoFrame, VideoStream
from numpy.typing import NDArray

from ...episodes.errors import WanToFightError
from ...episodes.frames import Frames, Size
from ...episodes.trace_times import Seconds

_LONGEST_SIDE, _MOST_BYTES = 4096, 64 << 30
# Containers that hold their own pictures. A playlist would send the reader to other files or hosts.
_FORMATS = "mov,matroska,avi,flv,mpegts,nut"
# Matroska and FLV round times to a millisecond.
_ROUNDING = 0.002


class VideoFile:
    """Frames are numbered from the first that can be shown."""

    times: Seconds
    """When each frame is shown, counted from the first."""
    rate: float
    """Measured from those times, since the rate in a header is often a guess."""
    size: Size
    """Of the upright picture."""
    pixel_shape: float
    """The width of one of its pixels over the height."""

    def __init__(self, path: Path) -> None:
        if not path.is_file() or path.stat().st_size > _MOST_BYTES:
            raise WanToFightError(f"The video {path} is missing, or over the limit of {_MOST_BYTES >> 30} GB.")
        self.path = path
        with self._open() as (container, stream):
            if (first := next(container.decode(stream), None)) is None:
                raise WanToFightError(f"{path} has no picture that can be decoded.")
            if max(first.width, first.height) > _LONGEST_SIDE:
                raise WanToFightError(
                    f"{path} is {first.width}x{first.height}. The limit is {_LONGEST_SIDE} pixels a side."
                )
            self._stored_size, self._matrix = (first.width, first.height), self._display_matrix(first)
            shape = float(stream.sample_aspect_ratio or 1)
            self.size, self.pixel_shape = self._stored_size, shape
            if not self._matrix[0, 0]:
                self.size, self.pixel_shape = (first.height, first.width), 1 / shape
        with self._open() as (container, stream):
            # AVI stores only the order of decoding, so the times that its frames carry may be shuffled.
            self._has_stamps = container.format.name != "avi"
            packets = (packet for packet in container.demux(stream) if packet.size and not packet.is_discard)
            stamps = (packet.pts if self._has_stamps else packet.dts for packet in packets)
            self._stamps = np.sort([stamp for stamp in stamps if stamp is not None])
            if self._has_stamps:
                self._stamps = self._stamps[self._stamps >= (first.pts or 0)]
            self._measure((self._stamps - self._stamps[:1]) * float(stream.time_base or 0))

    def _measure(self, times: Seconds) -> None:
        steps = np.diff(times)
        if not (steps > 0).any():
            raise WanToFightError(f"{self.path} has only one picture, or no times for its pictures.")
        self._uneven = np.abs(steps / np.quantile(steps[steps > 0], 0.5, method="lower") - 1) > 0.5
        self.rate = float(1 / steps[~self._uneven].mean())
        even = np.arange(len(times), dtype=np.float64) / self.rate
        self.times = even if np.abs(times - even).max() < _ROUNDING else times

    def check_even(self, last: int) -> None:
        """That the rate is constant as far as frame `last`."""
        for number in np.flatnonzero(self._uneven[:last]) + 1:
            raise WanToFightError(
                f"{self.path} is not at a constant rate: frame {number} is out of step with {self.rate:.2f} a second. "
                "Record it again at a constant rate, since repeating frames would hide the gaps."
            )

    def pictures(self, numbers: NDArray[np.intp]) -> Iterator[Frames]:
        """The frames with those `numbers`, which may repeat but not go back, upright and as [H, W, 3]."""
        with self._open() as (container, stream):
            frames, reached = container.decode(stream), -1
            for wanted in numbers:
                while reached < wanted:
                    reached += 1
                    frame = self._checked(next(frames, None), reached)
                yield self._upright(np.asarray(frame.to_ndarray(format="rgb24"), np.uint8))

    def _checked(self, frame: VideoFrame | None, number: int) -> VideoFrame:
        if frame is None or (self._has_stamps and frame.pts != self._stamps[number]):
            raise WanToFightError(
                f"{self.path} is damaged: frame {number} cannot be decoded. End the key trace before that frame."
            )
        if (frame.width, frame.height) != self._stored_size:
            raise WanToFightError(f"{self.path} changes size at frame {number}. Cut it there, and import each part.")
        return frame

    def _display_matrix(self, frame: VideoFrame) -> NDArray[np.int64]:
        """It takes a stored pixel's (x, y) to where that is shown, and so holds both turns and mirrorings."""
        data = frame.side_data.get("DISPLAYMATRIX")
        matrix = np.eye(2) if data is None else np.frombuffer(bytes(data), np.int32).reshape(3, 3)[:2, :2]
        signs: NDArray[np.int64] = (np.sign(matrix) * (np.abs(matrix) > np.abs(matrix).max() / 100)).astype(np.int64)
        if not np.array_equal(signs @ signs.T, np.eye(2)):
            raise WanToFightError(f"{self.path} has a rotation that is not a right angle. Save it upright.")
        return signs

    def _upright(self, picture: Frames) -> Frames:
        across, down = self._matrix.sum(axis=0)
        return np.ascontiguousarray((picture if self._matrix[0, 0] else picture.swapaxes(0, 1))[::down, ::across])

    @contextmanager
    def _open(self) -> Iterator[tuple[InputContainer, VideoStream]]:
        """Whatever fails while it is open is named as a fault of the file."""
        options = {"format_whitelist": _FORMATS}
        try:
            with self.path.open("rb") as file, av.open(file, "r", options=options, metadata_errors="replace") as opened:
                films = [stream for stream in opened.streams.video if not stream.disposition & Disposition.attached_pic]
                if not films:
                    raise WanToFightError(f"{self.path} has no pictures.")
                yield opened, films[0]
        except WanToFightError:
            raise
        except (av.FFmpegError, OSError, ValueError, IndexError) as error:
            cause = getattr(error, "strerror", None) or error
            raise WanToFightError(
                f"{self.path} cannot be read as MP4, MOV, MKV, WebM, AVI, FLV or TS: {cause}."
            ) from None
