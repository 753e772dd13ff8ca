"""Tables and JSON on standard output."""

import json
import math
from collections.abc import Mapping, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text


def print_json(value: object) -> None:
    print(json.dumps(_finite(value), indent=1, default=str, allow_nan=False))


def _finite(value: object) -> object:
    """JSON has no NaN or infinity, so each becomes null."""
    if isinstance(value, dict):
        return {name: _finite(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_table(rows: Sequence[Mapping[str, object]]) -> None:
    columns = list(dict.fromkeys(name for row in rows for name in row))
    table = Table(box=box.SIMPLE_HEAD)
    for name in columns:
        table.add_column(Text(name))
    for row in rows:
        table.add_row(*(Text(_cell(row.get(name))) for name in columns))
    # Wide enough that no value is ever cut.
    Console(width=1 << 14).print(table if rows else "No rows.")


def _cell(value: object) -> str:
    return "" if value is None else str(round(value, 3)) if isinstance(value, float) else str(value)
