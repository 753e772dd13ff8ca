"""The time column of a key trace, in the ways that loggers and spreadsheets write it."""

import re
from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray

from .errors import WanToFightError
from .trace_table import Table

Seconds = NDArray[np.float64]

_UNITS = {
    "s|secs?|seconds?": 1.0,
    "ms|msecs?|millis|milliseconds?": 1e-3,
    "[uµμ]s|usecs?|micros|microseconds?": 1e-6,
    "ns|nsecs?|nanos|nanoseconds?": 1e-9,
}
_TIME = r"(?:(?:elapsed|wall|unix|epoch|video|frame|date)_?)?time(?:_?stamp|_?elapsed)?|elapsed|t"
_NAME = re.compile(rf"(?:{_TIME})(?:_?(?:in_)?(?P<unit>{'|'.join(_UNITS)}))?|(?P<alone>{'|'.join(_UNITS)})")
_CLOCK = re.compile(r"(?:0 days )?(?:(\d+):)?(\d+):(\d\d(?:\.\d*)?)")
_LONGEST_STEP = 4.0
_NOT_A_TIME = "If it is not the time of each row, give it another name."


def read_times(table: Table) -> Seconds | None:
    """Each row's time in seconds, or None if no column is named as a time."""
    # A column `s` is as likely to be the S key.
    names = [name for name in table.header if _NAME.fullmatch(name) and name != "s"]
    if not (names := [name for name in names if any(row.cell(table.header.index(name)) for row in table.rows)]):
        return None
    times, *others = (_read_column(table, name) for name in names)
    if any(np.ptp(other - times) > 0.01 for other in others):
        raise WanToFightError(f"{table.path} has time columns that disagree: {', '.join(names)}. Rename all but one.")
    return times


def _read_column(table: Table, name: str) -> Seconds:
    place = table.header.index(name)
    cells = [row.cell(place) for row in table.rows]
    values: Seconds = np.array([_parse(cell) for cell in cells])
    for index in np.flatnonzero(~np.isfinite(values)):
        raise table.fault(table.rows[index], f"{name} is {cells[index]!r}, which is not a time. {_NOT_A_TIME}")
    for index in np.flatnonzero(np.diff(values) < 0) + 1:
        raise table.fault(table.rows[index], f"{name} goes back to {cells[index]}. {_NOT_A_TIME}")
    if len(values) == 1:
        return np.zeros(1)
    step = float(np.median(np.diff(values)))
    unit = 1.0 if ":" in cells[0] else _named_unit(name)
    if not step or (unit is None and step == 1):
        raise WanToFightError(
            f"{table.path}: from row to row, {name} mostly grows by {step:g}, which cannot time a frame. "
            f"Write seconds with three decimals. {_NOT_A_TIME}"
        )
    # The units are a thousand apart, so only one of them gives a likely time between rows.
    return values * (unit or next((unit for unit in _UNITS.values() if step * unit < _LONGEST_STEP), 1.0))


def _named_unit(name: str) -> float | None:
    match = _NAME.fullmatch(name)
    word = (match["unit"] or match["alone"] or "") if match else ""
    return next((unit for words, unit in _UNITS.items() if re.fullmatch(words, word)), None)


def _parse(cell: str) -> float:
    """A number, a clock's reading or a date with a time. NaN if it is none of them."""
    cell = cell.replace(",", ".")
    if clock := _CLOCK.fullmatch(cell):
        return 3600 * int(clock[1] or 0) + 60 * int(clock[2]) + float(clock[3])
    try:
        if ":" not in cell:
            return float(cell)
        moment = datetime.fromisoformat(cell)
    except ValueError:
        return np.nan
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
