import json

import numpy as np
import pytest

from wantofight import WanToFightError
from wantofight.cli.printing import print_json
from wantofight.episodes.catalog import Catalog
from wantofight.episodes.coverage import warnings


def test_stats_count_what_a_replay_shows(tmp_path, record, arena):
    episodes = [record(tmp_path / f"it's {seed}", rows=900, seed=seed) for seed in range(3)]
    hits = kos = 0
    for episode in episodes:
        arena.reset(state=episode.start_state)
        health, knocked_out = np.ones(2), False
        for row in episode.keys():  # noqa: SIM118 - not a dict
            arena.step(row)
            before, health = health, np.array([fighter.health for fighter in arena.telemetry.players])
            hits += (health < before).any()
            knocked_out |= not health.all()
        kos += knocked_out

    stats = Catalog(episodes).stats()
    (play,) = stats["play"]
    assert hits > 0
    assert (play["source"], play["episodes"], play["hits"], play["kos"]) == ("bot", 3, hits, kos)
    assert play["frames"] == sum(episode.header.frames for episode in episodes)
    held = np.concatenate([episode.keys() for episode in episodes])[:, 0, 1].mean()
    assert {"key": "p1_left", "held_share": round(held, 3)} in stats["keys"]


def test_the_headers_counts_equal_sql_over_the_steps(tmp_path, record):
    catalog = Catalog([record(tmp_path / str(seed), rows=900, seed=seed) for seed in range(3)])
    over_steps = """
        with placed as (
            select *, (p2_box_left + p2_box_right) / 2 as middle,
                case when p1_box_right < middle then -1 when p1_box_left > middle then 1 end as side,
                least(p1_box_right, p2_box_right) > greatest(p1_box_left, p2_box_left)
                    and least(p1_box_bottom, p2_box_bottom) > greatest(p1_box_top, p2_box_top) as touching,
                side != lag(side ignore nulls) over (partition by episode order by frame)
                    and min(least(p1_health, p2_health)) over earlier > 0 as swapped
            from steps
            window earlier as (partition by episode order by frame rows between unbounded preceding and 1 preceding)
        )
        select episode as id, count(*) filter (touching) as contact, count(*) filter (swapped) as side_swaps
        from placed group by all order by all"""
    counted = catalog.query("select id, contact, side_swaps from episodes order by all")
    assert counted == catalog.query(over_steps)
    assert sum(row["side_swaps"] for row in counted) > 0


def test_a_bad_query_names_the_tables(tmp_path, record):
    catalog = Catalog([record(tmp_path / "one")])
    assert catalog.query("select count(*) as n from steps join episodes on id = episode") == [{"n": 65}]
    assert catalog.query("create view mine as select 1") == []
    with pytest.raises(WanToFightError, match="`episodes` and `steps`"):
        catalog.query("select * from frames")


def test_columns_that_share_a_name_are_all_kept(tmp_path, record):
    catalog = Catalog([record(tmp_path / "one")])
    joined = "select a.frame, b.frame, 1 as frame_1, 2 as frame from steps a join steps b on b.frame = a.frame + 12"
    assert catalog.query(f"{joined} where a.frame = 17") == [{"frame": 17, "frame_2": 29, "frame_1": 1, "frame_3": 2}]


def test_a_number_that_json_cannot_hold_is_null_at_any_depth(tmp_path, record, capsys):
    sql = "select 'nan'::float as a, [1.5, 'inf'::double] as b, {'c': '-inf'::double} as d, map {1: a} as e"
    print_json(Catalog([record(tmp_path / "one")]).query(sql))
    assert json.loads(capsys.readouterr().out) == [{"a": None, "b": [1.5, None], "d": {"c": None}, "e": [[1, None]]}]


def test_warnings_name_what_is_scarce_and_nothing_else(tmp_path, record):
    stats = Catalog([record(tmp_path / "idle", np.zeros((64, 2, 8), bool))]).stats()
    text = " ".join(warnings(stats, ["absent"]))
    for scarce in (
        "minutes in all",
        "stage single",
        "absent",
        "p2_heavy_kick",
        "touch",
        "0 hits",
        "0 side swaps",
        "0 KOs",
    ):
        assert scarce in text
    plenty = {"minutes": 50, "frames": 90000, "contact_share": 0.2, "hits": 900, "side_swaps": 300, "kos": 30}
    stats["play"] = [{"curriculum": lesson, **plenty} for lesson in ("single", "both", "full")]
    stats["identities"] = [{"identity": "moss", "minutes": 20}]
    stats["keys"] = [{**row, "held_share": 0.05} for row in stats["keys"]]
    assert list(warnings(stats, ["moss"])) == []
