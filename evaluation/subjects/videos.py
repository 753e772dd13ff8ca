"""For a model that runs elsewhere: a suite goes out as starts and keys, and comes back with a video beside each."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from ...collectors.video.video_file import VideoFile
from ...episodes.errors import WanToFightError
from ...episodes.frames import Frames, Size, size_of
from ...episodes.stored import Config, Document, atomic, file_hash, short_hash
from ...episodes.trace import write_trace
from ..suites.suite import Segment, Suite, suite_version
from .subject import Subject

EXPORT_FILE = "suite.json"
_SUFFIXES = (".npy", ".mp4", ".mkv", ".mov", ".webm", ".avi")
_FORKED = {"match": "Late play is judged by forking the model, which a video cannot do."}


class _Sequence(Config):
    seed: int
    characters: tuple[str, ...]
    frames: int
    """Of its video, the start included."""


class ExportedSuite(Document):
    name: str
    version: str
    size: Size
    rate: int
    portraits: dict[str, str]
    sequences: dict[str, _Sequence]


def export_suite(name: str, suites: Sequence[Suite], folder: Path) -> None:
    """It holds nothing of the real game after each start."""
    sequences, portraits = dict[str, _Sequence](), dict[str, str]()
    with atomic(folder) as partial:
        (partial / "portraits").mkdir(parents=True)
        for shard in (shard for suite in suites for shard in suite.shards if shard.kind not in _FORKED):
            (partial / shard.kind).mkdir(exist_ok=True)
            first, keys = next(shard.segments()), np.concatenate([one.keys for one in shard.segments()], axis=1)
            for index, start in enumerate(first.starts):
                path, characters = partial / first.sequence(index), tuple(first.names(index))
                Image.fromarray(start.frame).save(path.with_suffix(".png"))
                write_trace(path.with_suffix(".csv"), keys[index])
                sequences[first.sequence(index)] = _Sequence(
                    seed=first.seeds[index], characters=characters, frames=1 + keys.shape[1]
                )
                for player in start.players:
                    if player.name not in portraits:
                        portraits[player.name] = f"portraits/{len(portraits)}.png"
                        Image.fromarray(player.portrait).save(partial / portraits[player.name])
        ExportedSuite(
            name=name,
            version=suite_version(suites),
            size=size_of(first.truth),
            rate=first.rate,
            portraits=portraits,
            sequences=sequences,
        ).write(partial / EXPORT_FILE)


class VideoFolder:
    def __init__(self, folder: Path) -> None:
        if not (folder / EXPORT_FILE).is_file():
            raise WanToFightError(
                f"{folder} has no {EXPORT_FILE}. Write a suite with `wantofight evaluate --export FOLDER`, and put "
                "each video beside its keys."
            )
        self.suite, self._files = ExportedSuite.read(folder / EXPORT_FILE), dict[str, Path]()
        for name in self.suite.sequences:
            found = [path for suffix in _SUFFIXES if (path := folder / f"{name}{suffix}").is_file()]
            if len(found) != 1:
                raise WanToFightError(
                    f"{folder} has {len(found)} videos of {name}. Every sequence needs one: {', '.join(_SUFFIXES)}."
                )
            self._files[name] = found[0]

    def subject(self) -> Subject:
        return Subject(short_hash([file_hash(path) for path in self._files.values()]), self._draw, _FORKED)

    def _draw(self, segment: Segment) -> Frames:
        rows = np.arange(segment.row, segment.row + segment.truth.shape[1])
        videos = np.stack([self._frames(segment.sequence(index), rows) for index in range(len(segment.seeds))])
        # The start is given, so a model neither gains nor loses by its own copy of it.
        videos[:, rows == 0] = segment.truth[:, rows == 0]
        return videos

    def _frames(self, name: str, rows: np.ndarray) -> Frames:
        path, shape = self._files[name], (self.suite.sequences[name].frames, *self.suite.size[::-1], 3)
        if path.suffix != ".npy":
            video = VideoFile(path)
            if (found := (len(video.times), *video.size[::-1], 3)) == shape:
                return np.stack(list(video.pictures(rows)))
            held = str(list(found))
        else:
            try:
                array = np.lib.format.open_memmap(path, "r")
            except ValueError as error:
                raise WanToFightError(f"{path} is no array of frames: {error}.") from None
            if array.shape == shape and array.dtype == np.uint8:
                return np.array(array[rows])
            held = f"{array.dtype} {list(array.shape)}"
        raise WanToFightError(
            f"{path} holds {held}, and must hold uint8 {list(shape)}: the start, and a frame for each row of keys."
        )
