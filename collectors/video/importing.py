"""Takes in a video of the game with the key trace that was played during it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path

from filelock import FileLock

from ...episodes.dataset import BATCH_FILE, BATCHES, batch_episodes, finished_batches, seal_batch
from ...episodes.episode import split_by_count
from ...episodes.keys import FPS, pack_rows
from ...episodes.progress import progress
from ...episodes.stored import file_hash, remove, short_hash
from ...episodes.trace import read_timed_trace
from ..config import GameConfig
from .cropping import Crop, check_crop, find_crop, game_shapes
from .footage import Footage, Shot, in_episodes
from .pairing import Pairing, Timing, pair
from .video_file import VideoFile

_SAMPLED = slice(0, 10 * FPS, FPS // 3)
"""The frames in which bars are looked for."""


@dataclass(frozen=True)
class Imported:
    batch: Path
    pairing: Pairing
    crop: Crop | None
    """None if all of the picture was taken."""
    family: str
    """Begins the name of every import of this video with these keys."""
    older_copies: list[str]
    """Imports of the same two files whose names have no family."""


def import_video(
    root: Path, game: GameConfig, path: Path, trace: Path, names: Sequence[str], timing: Timing, crop: Crop | None
) -> Imported:
    """The same import twice gives one batch."""
    (keys, times), footage = read_timed_trace(trace), Footage.of(game, names, "import")
    video = VideoFile(path)
    pairing = pair(video, keys, times, replace(timing, game_rate=footage.info.rate))
    if crop is None:
        crop = find_crop(video, video.pictures(pairing.frames[_SAMPLED]), game_shapes(game, footage.size))
    check_crop(video, crop)
    video_hash = file_hash(path)
    family = f"import-{short_hash(video_hash, sha256(pack_rows(keys)).hexdigest())}-"
    stored = sha256(pack_rows(pairing.keys)).hexdigest(), pairing.frames.tolist(), crop, names
    batch = root / BATCHES / f"{family}{short_hash(*stored, footage.info, footage.size)[:6]}"
    batch.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(batch.parent.with_name(f".{batch.name}.lock")):
        if not (batch / BATCH_FILE).exists():
            _write(batch, footage, _shots(video, pairing, crop))
    offsets = range(-round(len(keys) * video.rate / FPS) - FPS, len(video.times))
    older = list(_older_copies(root, video_hash, file_hash(trace), offsets))
    return Imported(batch, pairing, None if crop == Crop(*video.size) else crop, family, older)


def _shots(video: VideoFile, pairing: Pairing, crop: Crop) -> Iterator[Shot]:
    with progress("import", len(pairing.frames), unit="frame") as bar:
        for index, picture in enumerate(video.pictures(pairing.frames)):
            bar.update()
            yield pairing.keys[index - 1], crop.apply(picture), False


def _write(batch: Path, footage: Footage, shots: Iterator[Shot]) -> None:
    remove(batch)
    try:
        for index, episode in enumerate(in_episodes(shots)):
            footage.write(batch / f"{batch.name}-{index:05}", episode, split_by_count(index))
        seal_batch(batch, "recorded")
    except BaseException:
        remove(batch)
        raise


def _older_copies(root: Path, video_hash: str, trace_hash: str, offsets: range) -> Iterator[str]:
    """Such a batch is named by one hash of the files, the offset and the players, so each offset is tried."""
    batches = {batch.name: batch for batch in finished_batches(root) if re.fullmatch(r"import-\w{12}", batch.name)}
    for names in {batch_episodes(batch)[0].header.identities for batch in batches.values()}:
        yield from batches.keys() & (f"import-{short_hash(video_hash, trace_hash, at, names)}" for at in offsets)
