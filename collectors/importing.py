"""Takes in a video of the game with the key trace that was played during it."""

from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from ..episodes.dataset import BATCH_FILE, BATCHES, batch_episodes, seal_batch
from ..episodes.episode import Episode, split_by_count
from ..episodes.errors import WanToFightError
from ..episodes.keys import FPS, Keys
from ..episodes.progress import progress
from ..episodes.stored import file_hash, remove, short_hash
from ..episodes.trace import read_trace
from .config import GameConfig
from .footage import Footage, Shot, in_episodes

_LONGEST_SIDE, _MOST_BYTES, _RATE_TOLERANCE = 4096, 64 << 30, 0.03
# Containers that hold their own pictures. A playlist would send the reader to other files or hosts.
_FORMATS = "mov,matroska,avi,flv,mpegts,nut"


def import_video(
    root: Path, game: GameConfig, video: Path, trace: Path, offset: int, names: Sequence[str]
) -> list[Episode]:
    """Row 0 of the trace is held during the video's frame `offset`. The same import twice gives one batch."""
    keys, footage = read_trace(trace), Footage.of(game, names, "import")
    if not video.is_file() or video.stat().st_size > _MOST_BYTES:
        raise WanToFightError(f"The video {video} is missing, or over the limit of {_MOST_BYTES >> 30} GB.")
    try:
        with video.open("rb") as file, av.open(file, "r", options={"format_whitelist": _FORMATS}) as container:
            shots = _shots(container, keys, offset, video)
            batch = root / BATCHES / f"import-{short_hash(file_hash(video), file_hash(trace), offset, names)}"
            if not (batch / BATCH_FILE).exists():
                _write(batch, footage, shots)
    except av.FFmpegError as error:
        raise WanToFightError(f"{video} cannot be read as MP4, MOV, MKV, WebM, AVI, FLV or TS: {error}") from None
    return batch_episodes(batch)


def _write(batch: Path, footage: Footage, shots: Iterator[Shot]) -> None:
    remove(batch)
    try:
        for index, episode in enumerate(in_episodes(shots)):
            footage.write(batch / f"{batch.name}-{index:05}", episode, split_by_count(index))
        seal_batch(batch, "recorded")
    except BaseException:
        remove(batch)
        raise


def _shots(container: InputContainer, keys: Keys, offset: int, video: Path) -> Iterator[Shot]:
    """What the video's header shows to be wrong is refused at once, and the rest as the shots are taken."""
    if not container.streams.video:
        raise WanToFightError(f"{video} has no pictures.")
    stream = container.streams.video[0]
    rate = float(stream.guessed_rate or 0)
    if not (stride := round(rate / FPS)) or abs(rate / stride / FPS - 1) > _RATE_TOLERANCE:
        raise WanToFightError(f"{video} has {rate:.2f} frames a second. Record it at {FPS} or {2 * FPS}.")
    if max(stream.width, stream.height) > _LONGEST_SIDE:
        raise WanToFightError(f"{video} is {stream.width}x{stream.height}. The limit is {_LONGEST_SIDE} pixels a side.")
    skipped = max(-(offset // stride), 0)
    if skipped >= len(keys):
        raise WanToFightError(f"With --offset {offset}, the key trace ends before the video starts.")
    return _decode(container, rate, count(offset + skipped * stride, stride), keys[skipped:], video)


def _decode(container: InputContainer, rate: float, wanted: Iterator[int], keys: Keys, video: Path) -> Iterator[Shot]:
    taken, target, began = 0, next(wanted), 0.0
    with progress("import", len(keys) + 1, unit="frame") as bar:
        for number, frame in enumerate(container.decode(video=0)):
            began = began if number else frame.time or 0
            if abs(((frame.time or 0) - began) * rate - number) > 0.5:
                raise WanToFightError(
                    f"{video} is not at a constant rate: frame {number} is out of step with {rate:.2f} a second. "
                    "Record it again at a constant rate, since repeating frames would hide the gaps."
                )
            if number == target:
                yield keys[taken - 1], np.asarray(frame.to_ndarray(format="rgb24"), np.uint8), False
                taken, target = taken + 1, next(wanted)
                bar.update()
                if taken > len(keys):
                    return
    if taken < max(len(keys) - FPS, 2):
        raise WanToFightError(
            f"The key trace has {len(keys)} rows, and {video} has frames for {max(taken - 1, 0)}. "
            f"Check --offset, and that the trace has {FPS} rows a second."
        )
