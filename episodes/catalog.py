"""A dataset as two DuckDB tables: `episodes`, a row an episode, and `steps`, a row a frame. No pixels are read."""

from collections.abc import Sequence
from typing import Any

import duckdb
import pyarrow as pa

from .episode import STEPS_FILE, Episode
from .errors import WanToFightError
from .keys import COLUMNS

Rows = list[dict[str, Any]]

# One pass over the files, since opening them is most of the cost. A count is null where telemetry cannot give it.
_SUMMARY = f"""
create or replace temp table summary as
with placed as (
    select *, (p2_box_left + p2_box_right) / 2 as middle,
        -- A fighter has a side only while it is clear of the other's middle, so a scuffle is not many swaps.
        case when p1_box_right < middle then -1 when p1_box_left > middle then 1 end as side,
        p1_box_right > p2_box_left and p2_box_right > p1_box_left
            and p1_box_bottom > p2_box_top and p2_box_bottom > p1_box_top as touching
    from steps
), changes as (
    select *, side != lag(side ignore nulls) over frames as swapped,
        p1_health < lag(p1_health) over frames or p2_health < lag(p2_health) over frames as hurt
    from placed
    window frames as (partition by episode order by frame)
)
select episode as id, avg(touching::int) as contact, sum(hurt::int) as hits,
    if(contact is null, null, count(*) filter (swapped)) as swaps,
    (least(min(p1_health), min(p2_health)) = 0)::int as ko,
    {", ".join(f"count(*) filter ({key}) as {key}" for key in COLUMNS)}
from changes
group by episode
"""
_TIME = "round(sum(frames / fps) / 60, 1) as minutes, round(sum(frames / fps) / 3600, 3) as hours"
_TABLES = {
    "play": f"""
        select array_to_string(list_sort(list_distinct([p1_source, p2_source])), '+') as source, curriculum,
            count(*) as episodes, sum(frames)::bigint as frames, {_TIME},
            round(weighted_avg(contact, frames), 3) as contact_share,
            sum(hits)::bigint as hits, sum(swaps)::bigint as side_swaps, sum(ko)::bigint as kos
        from episodes join summary using (id)
        group by all order by all""",
    "identities": f"""
        select identity, {_TIME}
        from (select unnest([p1_identity, p2_identity]) as identity, frames, fps from episodes)
        group by all order by all""",
    "keys": f"""
        select key, round(sum(held) / (select sum(frames - 1) from episodes), 3) as held_share
        from (select {", ".join(COLUMNS)} from summary) unpivot (held for key in (columns(*)))
        group by all order by all""",
}


class Catalog:
    def __init__(self, episodes: Sequence[Episode]) -> None:
        self._database = duckdb.connect()
        self._database.register("episodes", pa.Table.from_pylist([_row(episode) for episode in episodes]))
        self._database.read_parquet([str(episode.checked(STEPS_FILE)) for episode in episodes]).create_view("steps")

    def query(self, sql: str) -> Rows:
        try:
            result = self._database.sql(sql)
            rows: Rows = [] if result is None else result.to_arrow_table().to_pylist()
        except duckdb.Error as error:
            raise WanToFightError(f"The query failed. The tables are `episodes` and `steps`. {error}") from None
        return rows

    def stats(self) -> dict[str, Rows]:
        self.query(_SUMMARY)
        return {name: self.query(sql) for name, sql in _TABLES.items()}


def _row(episode: Episode) -> dict[str, object]:
    header = episode.header
    row: dict[str, object] = {"id": header.id, "batch": episode.folder.parent.name, "game": header.game.name}
    row |= {"fps": header.game.fps, "width": header.size[0], "height": header.size[1], "frames": header.frames}
    row |= {"curriculum": header.curriculum, "split": header.split}
    for player, (identity, source) in enumerate(zip(header.identities, header.sources, strict=True), start=1):
        row |= {f"p{player}_identity": identity, f"p{player}_source": source}
    return row
