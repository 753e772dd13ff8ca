"""A dataset as two DuckDB tables: `episodes`, a row an episode, and `steps`, a row a frame. No pixels are read."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import duckdb
import pyarrow as pa

from .episode import STEPS_FILE, Episode
from .errors import WanToFightError
from .keys import COLUMNS

Rows = list[dict[str, Any]]

_TIME = "round(sum(frames / fps) / 60, 1) as minutes, round(sum(frames / fps) / 3600, 3) as hours"
_TABLES = {
    "play": f"""
        select array_to_string(list_sort(list_distinct([p1_source, p2_source])), '+') as source, curriculum,
            count(*) as episodes, sum(frames)::bigint as frames, {_TIME},
            round(sum(contact) / sum(frames) filter (contact is not null), 3) as contact_share,
            sum(hits)::bigint as hits, sum(side_swaps)::bigint as side_swaps, sum(kos)::bigint as kos
        from episodes
        group by all order by all""",
    "identities": f"""
        select identity, {_TIME}
        from (select unnest([p1_identity, p2_identity]) as identity, frames, fps from episodes)
        group by all order by all""",
    "keys": f"""
        select key, round(sum(held) / (select sum(frames - 1) from episodes), 3) as held_share
        from (select {", ".join(COLUMNS)} from episodes) unpivot (held for key in (columns(*)))
        group by all order by all""",
}


class Catalog:
    def __init__(self, episodes: Sequence[Episode]) -> None:
        self._database, self._episodes = duckdb.connect(), episodes
        self._database.register("episodes", pa.Table.from_pylist([_row(episode) for episode in episodes]))

    def query(self, sql: str) -> Rows:
        files = [str(episode.checked(STEPS_FILE)) for episode in self._episodes]
        self._database.read_parquet(files).create_view("steps")
        return self._rows(sql)

    def stats(self) -> dict[str, Rows]:
        """From the headers alone."""
        return {name: self._rows(sql) for name, sql in _TABLES.items()}

    def _rows(self, sql: str) -> Rows:
        try:
            if (result := self._database.sql(sql)) is None:
                return []
            table = result.to_arrow_table()
        except duckdb.Error as error:
            raise WanToFightError(f"The query failed. The tables are `episodes` and `steps`. {error}") from None
        rows: Rows = table.rename_columns(_distinct(table.column_names)).to_pylist()
        return rows


def _distinct(names: Sequence[str]) -> list[str]:
    """A name that repeats, as after a join, gets a number: `frame`, `frame_1`."""
    distinct: list[str] = []
    for name in names:
        free = (other for number in count(1) if (other := f"{name}_{number}") not in (*names, *distinct))
        distinct.append(next(free) if name in distinct else name)
    return distinct


def _row(episode: Episode) -> dict[str, object]:
    header = episode.header
    row: dict[str, object] = {"id": header.id, "batch": episode.folder.parent.name, "game": header.game.name}
    row |= {"fps": header.game.fps, "width": header.size[0], "height": header.size[1], "frames": header.frames}
    row |= {"curriculum": header.curriculum, "split": header.split}
    for player, (identity, source) in enumerate(zip(header.identities, header.sources, strict=True), start=1):
        row |= {f"p{player}_identity": identity, f"p{player}_source": source}
    return row | header.counts.model_dump(exclude={"held"}) | dict(zip(COLUMNS, header.counts.held, strict=True))
