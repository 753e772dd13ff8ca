"""Key traces as files: Parquet, or CSV with one row a frame and the columns p1_jump ... p2_heavy_kick."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from .errors import WanToFightError
from .keys import COLUMNS, FPS, ROW, Keys, cancel_opposites
from .trace_table import Row, Table, read_table
from .trace_times import Seconds, read_times

MAX_ROWS = 60 * 60 * FPS
_MAX_BYTES = 64 << 20
_TRUE, _FALSE = (re.compile(rf"{word}|{digit}([.,]0*)?(e[+-]?0+)?") for word, digit in (("true", 1), ("false", 0)))


def read_trace(path: Path) -> Keys:
    """The trace as [T, players, 8]. Other columns are ignored, so an episode's steps.parquet is a trace too."""
    return _keys(_read(path))


def read_timed_trace(path: Path) -> tuple[Keys, Seconds | None]:
    """Also each row's time in seconds, if the trace has a time column."""
    table = _read(path)
    return _keys(table), read_times(table)


def write_trace(path: Path, keys: Keys) -> None:
    """Write `keys` [T, players, 8] as CSV."""
    np.savetxt(path, keys.reshape(-1, len(COLUMNS)), "%d", ",", header=",".join(COLUMNS), comments="")


def _read(path: Path) -> Table:
    """The file with only those rows that are frames."""
    if not path.is_file():
        raise WanToFightError(f"The key trace {path} is missing.")
    if path.stat().st_size > _MAX_BYTES:
        raise WanToFightError(f"{path} is over the limit of {_MAX_BYTES >> 20} MB for a key trace.")
    # With room for a blank line after every row.
    table = read_table(path, limit=2 * MAX_ROWS + 2)
    places = _key_places(table)
    writes_zero = any(_held(row.cell(place)) is False for row in table.rows for place in places)
    table = table._replace(rows=_frame_rows(table, places, writes_zero))
    if not 0 < len(table.rows) <= MAX_ROWS or table.is_cut:
        raise WanToFightError(f"{path} must have 1 to {MAX_ROWS} rows of keys, which is an hour.")
    _check_widths(table, max(places) + 1, writes_zero)
    return table


def _key_places(table: Table) -> list[int]:
    for name in COLUMNS:
        if (count := table.header.count(name)) != 1:
            raise WanToFightError(f"{table.path} needs one column {name} and has {count}. Its columns: {table.header}.")
    return [table.header.index(name) for name in COLUMNS]


def _frame_rows(table: Table, places: Sequence[int], writes_zero: bool) -> list[Row]:
    """A row with no keys is an idle frame in a file that writes no 0. In one that does, it can only be a lost frame."""
    rows = table.rows

    def is_empty(row: Row) -> bool:
        return not any(map(row.cell, places))

    end = len(rows)
    while end and (is_empty(rows[end - 1]) if writes_zero else not rows[end - 1].cells):
        end -= 1
    if not writes_zero:
        return rows[:end]
    rows = rows[next(index for index, row in enumerate(rows) if row.cells) : end]
    for row in filter(is_empty, rows):
        raise table.fault(row, "the keys are empty, though other rows write 0. Fill in its keys, or delete the row.")
    return rows


def _check_widths(table: Table, key_width: int, writes_zero: bool) -> None:
    """A cell too many or too few moves all the keys after it, which can give one player's keys to the other."""
    if not (rows := [row for row in table.rows if any(row.cells)]):
        return
    width, counts = len(table.header), Counter(len(row.cells) for row in rows)
    usual, shortest = max(counts, key=lambda count: (counts[count], count == width)), min(counts)
    # Some writers leave out the blank cells that end a row: keys that are not held, or a note that is not there.
    ends = {row.cells[-1] for row in rows if len(row.cells) > shortest or not writes_zero}
    ragged = all(end and not (writes_zero and _held(end) is not None) for end in ends)
    # A spreadsheet pads the header and the other rows to the length of the longest.
    named = max(place for place, name in enumerate(table.header) if name) + 1
    padded = 2 * sum(bool(row.cell(named)) for row in rows) <= len(rows)
    for row in rows:
        count = len(row.cells)
        too_many = any(row.cells[width:]) or count > max(width, usual)
        if too_many or (padded and _held(row.cell(named)) is not None):
            raise table.fault(row, "it has more cells than the header has names. Delete the extra cell.")
        if count < key_width and (writes_zero or not ragged):
            raise table.fault(row, f"it has {count} cells, and the keys need {key_width}. Add what is missing.")
        if count != usual and not ragged:
            raise table.fault(row, f"it has {count} cells, and most rows have {usual}. Add or delete a cell.")


def _keys(table: Table) -> Keys:
    places = _key_places(table)
    keys = np.zeros((len(table.rows), len(COLUMNS)), dtype=bool)
    for index, row in enumerate(table.rows):
        cells = [row.cell(place) for place in places]
        held = [_held(cell) if cell else False for cell in cells]
        if None in held:
            wrong = held.index(None)
            raise table.fault(row, f"{COLUMNS[wrong]} is {cells[wrong]!r}. Write 0 or 1.")
        keys[index] = held
    return cancel_opposites(keys.reshape(-1, *ROW))


@lru_cache(maxsize=64)
def _held(cell: str) -> bool | None:
    return True if _TRUE.fullmatch(cell.lower()) else False if _FALSE.fullmatch(cell.lower()) else None
