"""The file of a key trace as a header and numbered rows of text, whether it is CSV or Parquet."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from .errors import WanToFightError
from .keys import COLUMNS

if TYPE_CHECKING:
    import pyarrow as pa

_SEPARATORS = ",;\t| "
_TITLE_LINES, _HEADER_LINES = 1000, 32


class Row(NamedTuple):
    number: int
    """Its line in a CSV file. Parquet's rows count from 1."""
    cells: list[str]

    def cell(self, place: int) -> str:
        return self.cells[place] if place < len(self.cells) else ""


class Table(NamedTuple):
    path: Path
    header: list[str]
    rows: list[Row]
    is_cut: bool
    """Whether the file has more rows with anything in them than were read."""

    def fault(self, row: Row, cause: str) -> WanToFightError:
        return WanToFightError(f"{self.path}, row {row.number}: {cause}")


def read_table(path: Path, limit: int) -> Table:
    """At most `limit` rows. Names are in lower case, with underscores between their words."""
    try:
        records = _parquet_rows(path) if path.suffix.lower() == ".parquet" else _csv_rows(path)
        header, *rows = islice(records, limit + 1)
        is_cut = any(any(row.cells) for row in records)
    except OSError as error:
        raise WanToFightError(f"{path} cannot be read as a key trace: {error}") from None
    # Python's csv module puts a blank line after every row on Windows, unless it is told not to.
    if not any(row.cells for row in rows[::2]) and all(len(row.cells) == len(header.cells) for row in rows[1::2]):
        rows = rows[1::2]
    return Table(path, _names(header.cells), rows, is_cut)


def _names(cells: Iterable[str]) -> list[str]:
    return [re.sub(r"[\W_]+", "_", cell.lower()).strip("_") or cell.strip() for cell in cells]


def _parquet_rows(path: Path) -> Iterator[Row]:
    # Here, so that a CSV trace needs no pyarrow.
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with path.open("rb") as handle, pq.ParquetFile(handle) as file:
            yield Row(0, file.schema_arrow.names)
            batches = (zip(*map(_as_text, batch.columns), strict=True) for batch in file.iter_batches(4096))
            for number, cells in enumerate((cells for batch in batches for cells in batch), start=1):
                yield Row(number, list(cells))
    except pa.ArrowException as error:
        raise WanToFightError(f"{path} cannot be read as a key trace: {error}") from None


def _as_text(column: "pa.Array") -> list[str]:
    import pyarrow as pa

    if pa.types.is_duration(column.type):
        column = column.cast(pa.duration("us"), safe=False)
    # NaN, which differs from itself, is what pandas makes of a blank cell.
    return ["" if value is None or value != value else str(value).strip() for value in column.to_pylist()]


def _csv_rows(path: Path) -> Iterator[Row]:
    """The header and all that follows it."""
    # Keys are ASCII, so a title or a note in another code page does no harm.
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        lines = file.readlines()
    found, first, separator = _find_header(lines)
    if not found and any("\ufffd" in line or "\0" in line for line in lines[:_TITLE_LINES]):
        raise WanToFightError(f"{path} is neither UTF-8 CSV nor Parquet named .parquet. Save it as one of them.")
    # Only a quote that is never closed can take in the blank line that is added here.
    body = [*_from_header(lines, first), "\n"]
    reader, number = csv.reader(body, delimiter=separator, skipinitialspace=True), first + 1
    # The module's one error on such lines is a cell that is too long, which an open quote causes too.
    with suppress(csv.Error):
        for cells in reader:
            if reader.line_num == len(body) and not cells:
                return
            if reader.line_num == len(body) or any(
                _holds_rows(cell, separator) for cell in cells if not cell.isalnum()
            ):
                break
            line = body[number - first - 1]
            is_comment = number > first + 1 and line.startswith("#") and (len(cells) == 1 or separator == " ")
            if not is_comment:
                row = Row(number, [cell.strip() for cell in cells] if line.strip(" \r\n") else [])
                if separator == " " and number > first + 1 and 0 < len(row.cells) < len(COLUMNS):
                    raise WanToFightError(f"{path}, row {number}: cells split by spaces cannot be blank. Write 0.")
                yield row
            number = first + reader.line_num + 1
    raise WanToFightError(f'{path}, row {number}: a quote (") is not closed, so later rows would be lost. Close it.')


def _holds_rows(cell: str, separator: str) -> bool:
    """A note may have several lines. Between two stray quotes, those lines are rows of keys."""
    lines = cell.splitlines()
    return len(lines) > 1 and any(line.count(separator) >= len(COLUMNS) - 1 for line in lines)


def _from_header(lines: Sequence[str], first: int, stop: int | None = None) -> list[str]:
    """Without the mark of a comment, which NumPy puts before a header."""
    return [re.sub(r"^#+ +", "", lines[first]), *lines[first + 1 : stop]] if lines else ["\n"]


def _find_header(lines: Sequence[str]) -> tuple[int, int, str]:
    """The line and separator that give most of the keys' names, after how many that is. All above is a title."""
    best = (0, 0, ",")
    for first in range(min(len(lines), _TITLE_LINES)):
        for separator in _SEPARATORS:
            head = _from_header(lines, first, first + _HEADER_LINES)
            with suppress(csv.Error):
                cells = next(csv.reader(head, delimiter=separator, skipinitialspace=True))
                if (found := len(set(COLUMNS) & set(_names(cells)))) > best[0]:
                    best = (found, first, separator)
        if best[0] == len(COLUMNS):
            break
    return best
