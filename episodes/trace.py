"""Key traces as files: Parquet, or CSV with one row a frame and the columns p1_jump ... p2_heavy_kick."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from .errors import WanToFightError
from .keys import COLUMNS, FPS, ROW, Keys, cancel_opposites

MAX_ROWS = 60 * 60 * FPS
_MAX_BYTES = 64 << 20
_TRUE, _FALSE = (re.compile(rf"{word}|{digit}([.,]0*)?(e[+-]?0+)?") for word, digit in (("true", 1), ("false", 0)))
_Line = tuple[int, Sequence[str]]


def read_trace(path: Path) -> Keys:
    """The trace as [T, players, 8]. Other columns are ignored, so an episode's steps.parquet is a trace too."""
    if not path.is_file():
        raise WanToFightError(f"The key trace {path} is missing.")
    if path.stat().st_size > _MAX_BYTES:
        raise WanToFightError(f"{path} is over the limit of {_MAX_BYTES >> 20} MB for a key trace.")
    try:
        lines = _parquet_lines(path) if path.suffix.lower() == ".parquet" else _csv_lines(path)
        rows = list(islice(_rows(lines, path), MAX_ROWS + 1))
    except (pa.ArrowException, UnicodeDecodeError, csv.Error) as error:
        raise WanToFightError(f"{path} is neither UTF-8 CSV nor Parquet named .parquet: {error}") from None
    if not 0 < len(rows) <= MAX_ROWS:
        raise WanToFightError(f"{path} must have 1 to {MAX_ROWS} rows of keys, which is an hour.")
    return cancel_opposites(np.reshape(rows, (-1, *ROW)))


def write_trace(path: Path, keys: Keys) -> None:
    """Write `keys` [T, players, 8] as CSV."""
    np.savetxt(path, keys.reshape(-1, len(COLUMNS)), "%d", ",", header=",".join(COLUMNS), comments="")


def _parquet_lines(path: Path) -> Iterator[_Line]:
    with pq.ParquetFile(path) as file:
        yield 0, file.schema_arrow.names
        rows = (row for batch in file.iter_batches(4096) for row in batch.to_pylist())
        for number, row in enumerate(rows, start=1):
            yield number, ["" if value is None else str(value) for value in row.values()]


def _csv_lines(path: Path) -> Iterator[_Line]:
    """The header and all that follows it. Any title above it is passed over."""
    lines = path.read_text(encoding="utf-8-sig").splitlines()
    first = next((index for index, line in enumerate(lines) if re.search(r"p1[\s_-]", line.lower())), 0)
    separator = max(",;\t|", key=lines[first].count) if lines else ","
    return enumerate(csv.reader(lines[first:], delimiter=separator, skipinitialspace=True), start=first + 1)


def _rows(lines: Iterable[_Line], path: Path) -> Iterator[list[bool]]:
    lines = iter(lines)
    header = [re.sub(r"[\s-]+", "_", name.strip().lower()) for name in next(lines, (0, ()))[1]]
    for name in COLUMNS:
        if header.count(name) != 1:
            raise WanToFightError(
                f"{path} needs one column {name} and has {header.count(name)}. Its columns: {header}."
            )
    places = [header.index(name) for name in COLUMNS]
    blank = None
    for number, line in lines:
        cells = [line[place].strip().lower() if place < len(line) else "" for place in places]
        if not any(cells):
            # A row that has only a frame number is a lost frame, unless nothing follows it.
            blank = number if any(cell.strip() for cell in line) else blank
            continue
        if blank is not None:
            raise WanToFightError(f"{path}, row {blank}: the keys are empty. Write 0 for a key that is not held.")
        held = list(map(_held, cells))
        if None in held:
            wrong = held.index(None)
            raise WanToFightError(f"{path}, row {number}: {COLUMNS[wrong]} is {cells[wrong]!r}. Write 0 or 1.")
        yield list(map(bool, held))


@lru_cache(maxsize=64)
def _held(cell: str) -> bool | None:
    return True if _TRUE.fullmatch(cell) else False if _FALSE.fullmatch(cell) else None
