"""On the real Stella core and ROM."""

import os
import subprocess
import sys

import numpy as np
import pytest

from wantofight import WanToFightError, open_game
from wantofight.collectors.game_file import game_file
from wantofight.collectors.rollouts.collection import bot_jobs, play
from wantofight.episodes.catalog import Catalog
from wantofight.episodes.keys import Key
from wantofight.evaluation.suites.staging import render_suite, short_quotas
from wantofight.evaluation.suites.suite import Suite


@pytest.fixture(scope="module")
def boxing():
    with open_game("boxing") as game:
        yield game


@pytest.mark.parametrize("player", [0, 1])
def test_each_players_keys_move_that_boxer_alone(boxing, player):
    start, keys = boxing.reset(2), np.zeros((6, 2, 8), bool)
    before = [fighter.centre for fighter in boxing.telemetry.players]
    keys[:, player, Key.CROUCH if before[player][1] < 105 else Key.JUMP] = True
    boxing.render(start.state, keys)
    after = [fighter.centre for fighter in boxing.telemetry.players]
    assert abs(after[player][1] - before[player][1]) > 5
    assert after[1 - player] == before[1 - player]


def test_boxes_hold_their_boxers(boxing):
    for seed in range(5):
        start = boxing.reset(seed)
        for player, colour in zip(
            start.players, [start.frame.min(axis=2) > 200, start.frame.max(axis=2) < 30], strict=True
        ):
            left, top, right, bottom = map(int, player.box)
            assert colour[top:bottom, left:right].mean() > 0.25


def test_bots_land_punches(tmp_path, boxing, record):
    (play,) = Catalog([record(tmp_path / "one", rows=900, game=boxing)]).stats()["play"]
    assert play["hits"] >= 3


def test_the_round_ends_with_the_clock(tmp_path, boxing, record):
    episode = record(tmp_path / "one", np.zeros((4000, 2, 8), bool), game=boxing)
    assert episode.header.frames / boxing.info.fps == pytest.approx(118, abs=3)


def test_a_start_is_the_same_bytes_whatever_was_in_memory(boxing):
    script = "import wantofight; print(wantofight.open_game('boxing').reset(3).state.hex())"
    other = subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"MALLOC_PERTURB_": "17"})
    assert bytes.fromhex(other.decode()) == boxing.reset(3).state


def test_another_games_state_is_refused(boxing, arena):
    with pytest.raises(WanToFightError, match="not saved by this core and ROM"):
        boxing.reset(state=arena.reset().state)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("frame_skip:", "frameskip:", "unknown parameter frameskip"),
        ("  jump: UP", "  leap: UP", "unknown key leap"),
        ("package:ale_py/roms/boxing.bin", "absent.bin", r"absent\.bin is missing"),
        ("package:stable_retro/cores/stella_libretro", "game.yaml", "not a libretro core"),
        ("package:ale_py", "package:no_such_package", "needs the package no_such_package"),
        ("address: 32,", "address: 3200,", "names byte 3200 of a RAM that has 128"),
        ("[white, black]", "[white, white]", "need different names"),
        ("{address: 18, equals: 192}", "{address: 18}", "needs equals, at_most or at_least"),
        ("warm_up: 48", "warm_up: 48\npins: [{address: 17, value: 300}]", "does not fit"),
        ("warm_up: 48", "warm_up: 48\n#" + "x" * 300_000, "over the limit"),
        ("offset: 377", "offset: 466", "`junk` ends at byte 482 of a state that has 481"),
        ("buttons:", "buttons: [", "not valid YAML"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_game_file_names_its_fault(tmp_path, old, new, cause):
    (tmp_path / "game.yaml").write_text(game_file("boxing").read_text().replace(old, new))
    with pytest.raises(WanToFightError, match=cause):
        open_game(tmp_path / "game.yaml")


def test_half_of_the_starts_are_crossed_and_none_is_shared_with_a_suite(boxing, smoke_params, tmp_path, record):
    starts = [boxing.reset(seed) for seed in range(40)]
    assert [start.players[0].box[0] >= start.players[1].box[0] for start in starts] == [False, True] * 20
    assert len({start.frame.tobytes() for start in starts}) == 40
    render_suite(boxing, "validation", short_quotas(smoke_params("suite.frames=9").suite, 2), tmp_path / "suite")
    held_out = {
        start.frame.tobytes() for shard in Suite(tmp_path / "suite").shards for start in next(shard.segments()).starts
    }
    jobs = bot_jobs(smoke_params("recordings.episode_frames=8", "recordings.minutes=0.2").recordings, 0)
    assert not held_out & {play(boxing, job, tmp_path / job.label).frames()[0].tobytes() for job in jobs}


def test_a_crossing_that_fails_is_named(boxing_file):
    with open_game(boxing_file(cross=[{"rows": 5}])) as game, pytest.raises(WanToFightError, match="Correct `cross`"):
        game.reset(1)


def test_a_pinned_clock_stands_still(boxing_file):
    with open_game(
        boxing_file(pins=[{"address": 17, "value": 0x30}], in_fight=[{"address": 17, "equals": 0x30}])
    ) as game:
        game.render(game.reset().state, np.zeros((90, 2, 8), bool))
        assert not game.telemetry.round_over


def test_an_episode_ends_when_the_game_leaves_the_fight(tmp_path, boxing_file, record):
    with open_game(boxing_file(in_fight=[{"address": 17, "bcd": True, "at_least": 50}])) as game:
        assert 150 < record(tmp_path / "one", rows=900, game=game).header.frames < 300


def test_a_game_file_as_people_type_it_is_the_same_game(tmp_path, boxing, random_keys):
    text = game_file("boxing").read_text().replace("jump: UP", "Jump: up").replace("address: 32", "address: 0x20")
    (tmp_path / "game.yaml").write_text(text.replace("[SELECT]", "[select]"), encoding="utf-16", newline="\r\n")
    with open_game(tmp_path / "game.yaml") as game:
        assert np.array_equal(*(each.render(each.reset(1).state, random_keys(20)) for each in (game, boxing)))
