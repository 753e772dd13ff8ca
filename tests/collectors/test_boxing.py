"""On the real Stella core and ROM."""

import numpy as np
import pytest

from wantofight import WanToFightError, open_game
from wantofight.collectors.game_file import game_file
from wantofight.episodes.catalog import Catalog
from wantofight.episodes.keys import Key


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


def test_another_games_state_is_refused(boxing, arena):
    with pytest.raises(WanToFightError, match="not saved by this core and ROM"):
        boxing.reset(state=arena.reset().state)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("frame_skip:", "frameskip:", "unknown parameter frameskip"),
        ("  jump: UP", "  leap: UP", "unknown key leap"),
        ("package:ale_py/roms/boxing.bin", "absent.bin", r"absent\.bin is missing"),
        ("package:stable_retro/cores/stella_libretro.so", "game.yaml", "not a libretro core"),
        ("package:ale_py", "package:no_such_package", "needs the package no_such_package"),
        ("address: 32,", "address: 3200,", "reads address 3200"),
        ("buttons:", "buttons: [", "not valid YAML"),
    ],
)
def test_a_bad_game_file_names_its_fault(tmp_path, old, new, cause):
    (tmp_path / "game.yaml").write_text(game_file("boxing").read_text().replace(old, new))
    with pytest.raises(WanToFightError, match=cause):
        open_game(tmp_path / "game.yaml")
