"""The episode format: one folder with frames.parquet, steps.parquet and episode.json. See docs/formats.md."""

import base64
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from hashlib import sha256
from itertools import chain, groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .errors import WanToFightError
from .frames import Frames, Size, resize, size_of
from .game import GameInfo, Start, Telemetry
from .header import Curriculum, Header, Source, Split
from .keys import COLUMNS, PLAYERS, ROW, Keys
from .stored import atomic, file_hash
from .tally import Tally

# Each function imports pyarrow for itself, so that playing needs none.
if TYPE_CHECKING:
    import pyarrow as pa

FRAMES_FILE, STEPS_FILE, HEADER_FILE = "frames.parquet", "steps.parquet", "episode.json"
_GROUP_FRAMES, _GROUP_STEPS = 32, 2048
VALIDATION_ONE_IN = 20
_EDGES = ("box_left", "box_top", "box_right", "box_bottom")
_FIGHTER_FIELDS = {**dict.fromkeys(_EDGES, "float32"), "health": "float32", "action": "string"}

Step = tuple[Keys, Frames, Telemetry]
"""A row of keys [players, 8], the frame that it produced, and that frame's telemetry."""


@cache
def _steps_schema() -> "pa.Schema":
    import pyarrow as pa

    fighters = {f"p{player + 1}_{name}": kind for player in range(PLAYERS) for name, kind in _FIGHTER_FIELDS.items()}
    return pa.schema({"episode": "string", "frame": "int32"} | dict.fromkeys(COLUMNS, "bool") | fighters)


def split_by_count(earlier: int) -> Split:
    """By count and not by chance, so that someone's first recordings all teach."""
    return "train" if (earlier + 1) % VALIDATION_ONE_IN else "validation"


def write_episode(
    folder: Path,
    game: GameInfo,
    start: Start,
    telemetry: Telemetry,
    steps: Iterable[Step],
    *,
    sources: tuple[Source, ...],
    curriculum: Curriculum = "full",
    split: Split = "train",
    gaps: Sequence[int] = (),
) -> "Episode":
    """Stream `steps` from `start`, whose state is `telemetry`, to `folder`, which appears only once it is complete.

    `gaps` is read once the steps have run out.
    """
    import pyarrow.parquet as pq

    keys: list[Keys] = []
    states, written, tally = [telemetry], 0, Tally(telemetry)

    def frames(table: pq.ParquetWriter) -> Iterator[Frames]:
        nonlocal written
        yield start.frame
        for row, frame, state in steps:
            if frame.shape != start.frame.shape:
                raise WanToFightError(f"The picture changed size during {folder.name}. An episode has one size.")
            keys.append(row)
            tally.add(row, state)
            if len(keys) == _GROUP_STEPS:
                table.write_table(_steps_table(folder.name, written, keys, states))
                written += len(states)
                del keys[:], states[:]
            states.append(state)
            yield frame
        table.write_table(_steps_table(folder.name, written, keys, states))

    with atomic(folder) as partial:
        partial.mkdir()
        with pq.ParquetWriter(partial / STEPS_FILE, _steps_schema(), compression="zstd") as table:
            _write_frames(partial / FRAMES_FILE, frames(table), start.frame.shape)
        Header(
            id=folder.name,
            game=game,
            size=size_of(start.frame),
            frames=written + len(states),
            identities=tuple(player.name for player in start.players),
            sources=sources,
            curriculum=curriculum,
            split=split,
            start_state=base64.b64encode(start.state).decode(),
            gaps=tuple(gaps),
            counts=tally.counts(),
            hashes={name: file_hash(partial / name) for name in (FRAMES_FILE, STEPS_FILE)},
        ).write(partial / HEADER_FILE)
    return Episode(folder)


def _write_frames(path: Path, frames: Iterator[Frames], shape: tuple[int, ...]) -> None:
    """Through one buffer, which spares two copies of each frame."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    schema, group = pa.schema({"rgb": pa.binary()}), np.empty((_GROUP_FRAMES, *shape), np.uint8)
    buffers = [None, pa.py_buffer(np.arange(_GROUP_FRAMES + 1, dtype=np.int32) * group[0].size), pa.py_buffer(group)]
    options = {"use_dictionary": False, "write_statistics": False, "data_page_size": 8 << 20}
    with pq.ParquetWriter(path, schema, compression="zstd", compression_level=3, **options) as writer:
        for first in frames:
            count = 0
            for frame in chain([first], islice(frames, _GROUP_FRAMES - 1)):
                group[count], count = frame, count + 1
            writer.write_batch(pa.record_batch([pa.Array.from_buffers(pa.binary(), count, buffers)], schema))


def _steps_table(episode_id: str, first: int, keys: list[Keys], states: list[Telemetry]) -> "pa.Table":
    import pyarrow as pa

    columns: dict[str, object] = {"episode": [episode_id] * len(states), "frame": first + np.arange(len(states))}
    # The last frame produces no other, so its keys are null.
    for name, held in zip(COLUMNS, np.reshape(keys, (-1, len(COLUMNS))).T.tolist(), strict=True):
        columns[name] = held + [None] * (len(states) - len(keys))
    for player in range(PLAYERS):
        fighters = [state.players[player] for state in states if state.players]
        values: list[tuple[object, ...]] = [(*fighter.box, fighter.health, fighter.action) for fighter in fighters]
        values = values or [(None,) * len(_FIGHTER_FIELDS)] * len(states)
        columns |= {f"p{player + 1}_{name}": column for name, *column in zip(_FIGHTER_FIELDS, *values, strict=True)}
    return pa.table(columns, _steps_schema())


@dataclass(frozen=True)
class Episode:
    folder: Path

    @classmethod
    def with_hash(cls, folder: Path, header_hash: str) -> "Episode":
        """Reads the header once, to check it and to parse it."""
        episode, path = cls(folder), folder / HEADER_FILE
        if not path.is_file() or sha256(data := path.read_bytes()).hexdigest() != header_hash:
            raise episode._damaged(HEADER_FILE)
        vars(episode)["header"] = Header.parse(data, path)
        return episode

    @cached_property
    def header(self) -> Header:
        return Header.read(self.folder / HEADER_FILE)

    @property
    def start_state(self) -> bytes:
        return base64.b64decode(self.header.start_state)

    def keys(self) -> Keys:
        """[frames - 1, players, 8]."""
        import pyarrow.parquet as pq

        table = pq.read_table(self.checked(STEPS_FILE), columns=list(COLUMNS)).slice(0, self.header.frames - 1)
        return np.stack([column.to_numpy() for column in table.columns], axis=1).reshape(-1, *ROW)

    def fighters(self) -> tuple[NDArray[np.float32], NDArray[np.float32], NDArray[np.str_]]:
        """Boxes [frames, players, 4], health and actions [frames, players]. NaN or empty where the game gave none."""
        import pyarrow.parquet as pq

        table = pq.read_table(self.checked(STEPS_FILE))

        def field(name: str, missing: object) -> NDArray[Any]:
            return np.stack([table[f"p{player + 1}_{name}"].fill_null(missing) for player in range(PLAYERS)], axis=1)

        boxes = np.stack([field(edge, np.nan) for edge in _EDGES], axis=-1)
        return boxes, field("health", np.nan), field("action", "").astype(str)

    def frames(self, start: int = 0, stop: int | None = None, size: Size | None = None) -> Frames:
        """Frames `start` up to `stop` as [T, H, W, 3], resized to `size` if given. Reads only their row groups."""
        return self.frames_at(range(start, self.header.frames if stop is None else min(stop, self.header.frames)), size)

    def frames_at(self, numbers: Iterable[int], size: Size | None = None) -> Frames:
        """As `frames`, for those of these rising numbers."""
        import pyarrow.parquet as pq

        width, height = self.header.size
        pictures: list[Frames] = []
        with pq.ParquetFile(self._frames_path) as file:
            for group, some in groupby(numbers, lambda number: number // _GROUP_FRAMES):
                rows = file.read_row_group(group, use_threads=False)["rgb"]
                for number in some:
                    picture = np.frombuffer(rows[number % _GROUP_FRAMES].as_buffer(), np.uint8)
                    pictures.append(resize(picture.reshape(height, width, 3), size or self.header.size))
        return np.stack(pictures)

    def checked(self, name: str) -> Path:
        """The path of one of the episode's Parquet files, once its bytes are known to be those written."""
        path = self.folder / name
        if not path.is_file() or file_hash(path) != self.header.hashes[name]:
            raise self._damaged(name)
        return path

    def _damaged(self, name: str) -> WanToFightError:
        return WanToFightError(
            f"Episode {self.folder} is damaged: {name} is missing or has changed. Restore its batch with "
            "`dvc pull`, or delete the batch and its .dvc file to collect it again."
        )

    @cached_property
    def _frames_path(self) -> Path:
        return self.checked(FRAMES_FILE)
