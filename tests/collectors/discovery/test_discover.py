"""`discover` with few trials, on Boxing and on a test ROM. ops/discovery_benchmark.py makes the full measurement."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from wantofight import open_game
from wantofight.collectors.discovery.controls import find_frame_skip
from wantofight.collectors.discovery.experiments import discover
from wantofight.collectors.discovery.rig import Rig
from wantofight.collectors.discovery.writing import write_game
from wantofight.collectors.game_file import game_file, read_spec
from wantofight.episodes.yaml_file import read_yaml

BOXING = "package:ale_py/roms/boxing.bin"


@pytest.fixture(scope="module")
def duel(tmp_path_factory, build_duel):
    folder = tmp_path_factory.mktemp("duel")
    files = {"core": "fceumm", "rom": str(build_duel(folder))}
    found = discover({"name": "duel", **files}, effort=0.2)
    write_game(found, folder / "duel.yaml", files)
    return found, folder / "duel.yaml"


def test_positions_of_16_bits_are_found_relative_to_the_camera(duel):
    for player, block in zip(read_spec(str(duel[1])).players, (0x400, 0x420), strict=True):
        assert (player.left.address, player.left.bytes, player.left.minus.address) == (block, 2, 0x340)
        assert (player.top.address, player.top.scale) == (block + 2, -1)
        assert np.allclose(player.size, (16, 32), atol=4)


def test_health_and_the_end_of_a_round_are_found(duel):
    spec = read_spec(str(duel[1]))
    assert [(player.health.address, round(1 / player.health.scale)) for player in spec.players] == [
        (0x404, 12),
        (0x424, 12),
    ]
    assert [(test.address, test.at_most) for (test,) in spec.round_over] == [(0x404, 0), (0x424, 0)]
    assert {one.name for one in duel[0].findings if one.confidence == "sure"} >= {"health", "round_over"}


def test_only_the_buttons_that_act_are_kept_and_the_view_is_from_the_side(duel):
    spec = read_spec(str(duel[1]))
    assert set(spec.buttons.values()) == {"UP", "LEFT", "RIGHT", "B"}
    assert (spec.frame_skip, spec.overhead) == (2, False)
    assert [check.name for check in duel[0].checks if check.passed] == [
        "replay",
        "keys",
        "lag",
        "pads",
        "positions",
        "health",
        "walls",
        "rounds",
    ]


def test_the_file_says_how_sure_it_is_and_moves_with_its_folder(duel, tmp_path):
    assert "# health, sure: " in duel[1].read_text()
    assert read_yaml(duel[1])["rom"] == "duel.nes"
    assert Image.open(duel[1].with_name("duel-boxes.png")).width > 1000
    with open_game(shutil.copytree(duel[1].parent, tmp_path / "moved") / "duel.yaml") as game:
        red, green = (picture.reshape(-1, 3).mean(axis=0) for picture in game.portraits.values())
    assert red[0] > green[0] and red[1] < green[1]


@pytest.mark.parametrize(("rom", "frame_skip"), [("ice_hockey", 4), ("wizard_of_wor", 3)])
def test_a_row_loses_no_press_and_hides_no_player(tmp_path, rom, frame_skip):
    boot = [*read_yaml(game_file("boxing"))["boot"], {"frames": 240}]
    game = {
        "core": "stella",
        "rom": f"package:ale_py/roms/{rom}.bin",
        "boot": boot,
        "starts": [{}],
        "frame_skip": 1,
    }
    with Rig(game, tmp_path) as rig:
        assert find_frame_skip(rig).fields == {"frame_skip": frame_skip}


@pytest.mark.slow
def test_check_names_each_fault_and_its_copy_has_the_known_addresses(boxing_file, cli, capsys, tmp_path):
    players = read_yaml(game_file("boxing"))["players"]
    players[0]["left"]["address"], players[1]["health"]["address"] = 34, 60
    path = Path(boxing_file(players=players, lag=1, in_fight=[{"address": 16, "mask": 0xF0, "equals": 32}]))
    before = path.read_bytes()
    cli("discover", "--check", "--game", path, "--out", tmp_path / "new.yaml", "--effort", 0.2, "--json", fails=True)
    failed = {one["name"]: one["finding"] for one in json.loads(capsys.readouterr().out)["checks"] if not one["passed"]}
    assert failed.keys() == {"box 1", "health", "in_fight", "lag"}
    assert "0x10 reads 27, which is 16 under the mask 0xf0, and should be 32" in failed["in_fight"]
    spec = read_spec(str(tmp_path / "new.yaml"))
    assert [(one.left.address, one.top.address, one.health.address) for one in spec.players] == [
        (32, 34, 19),
        (33, 35, 18),
    ]
    assert (spec.lag, spec.players[1].left, path.read_bytes()) == (0, read_spec("boxing").players[1].left, before)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"--out": "taken.yaml"}, "exists already"),
        ({"--core": "no_such"}, "no_such_libretro.so is missing"),
        ({"--rom": "absent.bin"}, "absent.bin is missing"),
        ({"--state": "taken.yaml"}, "refused the saved state in"),
        ({"--state": "alone.state"}, "Player 2's pad does nothing here"),
        ({"--rom": None}, "Give --core, --rom and --out"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(tmp_path, monkeypatch, cli, boxing_file, options, cause):
    with open_game(boxing_file(boot=[{"frames": 30}, {"frames": 4, "hold": ["START"]}, {"frames": 40}])) as alone:
        (tmp_path / "alone.state").write_bytes(alone.save_state())
    (tmp_path / "taken.yaml").write_text("mine")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("wantofight.collectors.discovery.controls._BUTTON_MOMENTS", 2)
    before, given = sorted(tmp_path.iterdir()), {"--core": "stella", "--rom": BOXING, "--out": "new.yaml"} | options
    assert cause in cli("discover", *(part for pair in given.items() if pair[1] for part in pair), fails=True)
    assert (sorted(tmp_path.iterdir()), (tmp_path / "taken.yaml").read_text()) == (before, "mine")
