"""Keeps the links from Prefect's page to a workspace's own MLflow at the address where `ui` last served it."""

import sqlite3
from contextlib import closing
from pathlib import Path

from ...episodes.stored import atomic

NOTE = "`wantofight ui` serves these links"
_ADDRESS, _DATABASE = Path(".prefect/mlflow-address"), Path(".prefect/prefect.db")


def ui_address(root: Path) -> str:
    return (root / _ADDRESS).read_text("utf-8") if (root / _ADDRESS).exists() else "http://127.0.0.1:5000/"


def move_links(root: Path, address: str) -> None:
    """For the runs to come, and for those that the workspace's own Prefect has."""
    if (old := ui_address(root)) == address:
        return
    if (root / _DATABASE).exists():
        with closing(sqlite3.connect(root / _DATABASE, timeout=60)) as database, database:
            if database.execute("select 1 from sqlite_master where name = 'artifact'").fetchone():
                change = "update artifact set data = replace(data, ?, ?) where instr(data, ?)"
                database.execute(change, (old, address, NOTE))
    with atomic(root / _ADDRESS) as partial:
        partial.write_text(address, encoding="utf-8")
